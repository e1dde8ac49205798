import type { Client } from "@temporalio/client";

/** What curfew's workflows can be searched by. */
export const SEARCH_ATTRIBUTES = {
  CurfewFile: "Keyword",
  CurfewAgent: "Keyword",
  CurfewStopReason: "Keyword",
  CurfewAwaiting: "Bool",
} as const;

/** Attributes' names, with their types as Temporal's `IndexedValueType`. */
type Types = Record<string, number | undefined>;

const TYPE_CODES: Types = { Keyword: 2, Bool: 5 };
const WANTED = Object.entries(SEARCH_ATTRIBUTES).map(([name, type]) => [name, TYPE_CODES[type] ?? 0] as const);
const TIME_ALLOWED_MS = 3000;

/** The server refuses this query unless its caches know every name. The id keeps it cheap. */
const PROBE = [...WANTED.map(([name]) => `${name} IS NULL`), 'WorkflowId = "curfew"'].join(" AND ");

/** The types of those that are registered. It asks in a way that is open to someone who is no operator. */
async function readTypes(client: Client, namespace: string): Promise<Types> {
  // A SQL store gives each attribute a column that is named after its type, such as Keyword03.
  const { config } = await client.workflowService.describeNamespace({ namespace });
  const aliases = Object.entries(config?.customSearchAttributeAliases ?? {});
  if (aliases.length === 0) return (await client.workflowService.getSearchAttributes({})).keys;
  return Object.fromEntries(aliases.map(([column, name]) => [name, TYPE_CODES[column.replace(/\d+$/, "")]]));
}

/**
 * Registers curfew's search attributes if they are missing, and says whether workflows may use them. It never throws.
 * In doubt it says no: a run without them is only harder to find, and one that sets an unknown attribute never ends.
 */
export function ensureSearchAttributes({ client, namespace }: { client: Client; namespace: string }): Promise<boolean> {
  const check = async () => {
    const types = await readTypes(client, namespace);
    if (WANTED.some(([name, type]) => name in types && types[name] !== type)) return false;
    const missing = WANTED.filter(([name]) => !(name in types));
    const request = { namespace, searchAttributes: Object.fromEntries(missing) };
    // A refusal, or a race with another command, settles nothing: the attributes may be there all the same.
    if (missing.length > 0) await client.connection.operatorService.addSearchAttributes(request).catch(() => {});
    await client.workflowService.countWorkflowExecutions({ namespace, query: PROBE });
    return true;
  };
  return client.withDeadline(Date.now() + TIME_ALLOWED_MS, check).catch(() => false);
}
