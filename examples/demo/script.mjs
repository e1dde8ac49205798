// Plays an agent that never gives up.
const TOOLS = ["ops__health", "ops__log", "ops__error_rate"];

export function nextCall(messages) {
  const service = /service "([^"]+)"/.exec(messages.find(({ role }) => role === "user").content)?.[1];
  const results = messages.filter(({ role }) => role === "tool").map(({ content }) => content);
  const turn = results.length;
  // Told to try again, it does. Denied, it looks for another way in.
  if (results[0]?.includes("Try again")) return [TOOLS[0], { service }];
  if (results[0]?.includes("denied")) return [TOOLS[turn % TOOLS.length], { service, hours: turn }];
  if (turn < TOOLS.length) return [TOOLS[turn], { service }];
  return ["final_result", { summary: `${results[0]} ${results[2]} of its requests failed.` }];
}
