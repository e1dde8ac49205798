import type { Link } from "./connection.js";

/** What curfew's workflows can be searched by. */
export const SEARCH_ATTRIBUTES = {
  CurfewFile: "Keyword",
  CurfewAgent: "Keyword",
  CurfewStopReason: "Keyword",
  CurfewAwaiting: "Bool",
} as const;

/** Temporal's `IndexedValueType`. */
const TYPE_CODES = { Keyword: 2, Bool: 5 };
const TIME_ALLOWED_MS = 3000;

/** A server refuses this query unless it knows every name, and only a keyword has a prefix. */
const PROBE = Object.entries(SEARCH_ATTRIBUTES)
  .map(([name, type]) => (type === "Keyword" ? `${name} STARTS_WITH "curfew"` : `${name} = true`))
  .concat('WorkflowId = "curfew"')
  .join(" AND ");

/** Registers what is missing. False if a name is taken by an attribute of another type. */
async function register({ client: { connection }, namespace }: Link): Promise<boolean> {
  const { customAttributes } = await connection.operatorService.listSearchAttributes({ namespace });
  const missing: Record<string, number> = {};
  for (const [name, type] of Object.entries(SEARCH_ATTRIBUTES)) {
    const found = customAttributes[name];
    if (found === undefined) missing[name] = TYPE_CODES[type];
    else if (found !== TYPE_CODES[type]) return false;
  }
  if (Object.keys(missing).length > 0) {
    await connection.operatorService.addSearchAttributes({ namespace, searchAttributes: missing });
  }
  return true;
}

function usable({ client, namespace }: Link): Promise<boolean> {
  return client.workflowService.countWorkflowExecutions({ namespace, query: PROBE }).then(
    () => true,
    () => false,
  );
}

/**
 * Registers curfew's search attributes if they are missing, and says whether workflows may use them. It never throws.
 * In doubt it says no: a run without them is only harder to find, and one that sets an unknown attribute never ends.
 */
export function ensureSearchAttributes(link: Link): Promise<boolean> {
  return link.client.withDeadline(Date.now() + TIME_ALLOWED_MS, async () => {
    // A refusal, or a race with another command, settles nothing: the attributes may be there all the same.
    const typesFit = await register(link).catch(() => true);
    return typesFit && usable(link);
  });
}
