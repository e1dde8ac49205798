// The template and condition language of workflow files. All of it is pure, and runs in the workflow sandbox.
export { inputValue, mappedValue, outputValue, setValue } from "./convert.js";
export { TemplateError } from "./errors.js";
export { type DumpOptions, dumpJson, fromPlain, parseJson, toPlain } from "./json.js";
export { type Dict, float, isDict, numberOf, pyStr, typeName, type Value } from "./values.js";
