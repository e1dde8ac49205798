// Temporal leaves a failure's message out of a codec's reach unless it is told otherwise. A stop's message quotes calls
// and results. The SDK loads this file with `require`, and the build puts it in a second workflow bundle.
import common = require("@temporalio/common");

export = { failureConverter: new common.DefaultFailureConverter({ encodeCommonAttributes: true }) };
