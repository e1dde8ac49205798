import { existsSync, mkdirSync } from "node:fs";
import { basename, dirname, extname, relative, sep } from "node:path";
import { pathToFileURL } from "node:url";
import { CurfewError, orFail } from "../../core/errors.js";
import { packagePath } from "../../system/paths.js";
import { writeUserFile } from "../../system/whole-file.js";
import { commandLine } from "../running/hints.js";
import { say } from "../terminal.js";

const starter = (name: string, schema: string) => `# yaml-language-server: $schema=${schema}
workflow:
  name: ${JSON.stringify(name)}
  entry_point: explain
  input:
    topic: # Give another with -i topic=...
      type: string
      default: why the sea has tides
  runtime:
    # Reads OPENAI_API_KEY, and OPENAI_BASE_URL for a compatible endpoint. Others: claude, google, azure, copilot.
    provider: openai
    # default_model: NAME # Without it, curfew chooses a current model of the provider's.
    # An agent is stopped at these limits, and sooner if it repeats itself or its tools keep denying it.
    max_session_seconds: 300
    max_agent_iterations: 30
    # builtin_tools: [read] # Lets agents read the files of the working folder.

agents:
  - name: explain
    prompt: Explain {{ workflow.input.topic }} in two sentences.
    output: # The answer is checked against this, and corrected if it does not fit.
      explanation:
        type: string
    routes:
      - to: $end

output: # Printed as JSON when the run ends.
  explanation: "{{ explain.output.explanation }}"
`;

/** A relative path holds on a colleague's machine too, if curfew is installed in the project. */
function schemaFor(file: string): string {
  const schema = packagePath("dist/workflow.schema.json");
  if (!schema.startsWith(process.cwd() + sep)) return pathToFileURL(schema).href;
  const path = encodeURI(relative(dirname(file), schema));
  return path.startsWith("../") ? path : `./${path}`;
}

export function init(file: string): void {
  if (existsSync(file)) throw new CurfewError(`${file} already exists, and is left as it is. Give another name.`);
  orFail(`Cannot write ${file}`, () => {
    mkdirSync(dirname(file), { recursive: true });
    writeUserFile(file, starter(basename(file, extname(file)), schemaFor(file)));
  });
  say(`Wrote ${file}. Set OPENAI_API_KEY, or choose another provider in the file, and then:`);
  say(`  ${commandLine(["run", file])}`);
}
