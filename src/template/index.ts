// The template and condition language of workflow files. All of it is pure, and runs in the workflow sandbox.

export { type Inspection, inspect } from "./analysis/inspect.js";
export { prune } from "./analysis/prune.js";
export { TemplateError } from "./bounds.js";
export { inputValue, mappedValue, outputValue, setValue, spelledValue } from "./convert.js";
export { ItemNames } from "./item-names.js";
export { dumpJson, fromPlain, parseJson, toPlain } from "./json.js";
export { float } from "./python/numbers.js";
export { render } from "./render/execute.js";
export { typedText } from "./typed-text.js";
export { type Dict, isDict, numberOf, pyStr, typeName, type Value, valueAt } from "./values.js";
export { evaluateWhen, inspectWhen } from "./when.js";
