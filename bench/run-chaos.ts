// npm run chaos [-- --kills N --seed N]: prints the report, and exits 1 if anything was lost or done twice.
import { parseArgs } from "node:util";
import { chaos } from "./chaos.js";

const { values } = parseArgs({
  options: { kills: { type: "string", default: "50" }, seed: { type: "string", default: "1" } },
});
const report = await chaos({ kills: Number(values.kills), seed: Number(values.seed) });
console.log(JSON.stringify(report, null, 2));
const { wrongResults, madeTwice, neverMade, wentBack } = report;
process.exit([wrongResults, madeTwice, neverMade, wentBack].flat().length > 0 ? 1 : 0);
