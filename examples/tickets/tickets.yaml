# In a git repository: curfew run tickets.yaml --id tonight --input-file tickets=tickets.json
workflow:
  name: tickets
  entry_point: tickets
  input: { tickets: { type: array } }
  runtime: { provider: claude, builtin_tools: [read, write, shell] } # Add confine: true for a sandbox.
  limits: { max_run_usd: 40 }
agents: []
for_each:
  - name: tickets
    type: for_each
    source: workflow.input.tickets
    as: ticket
    key_by: id
    max_concurrent: 4
    failure_mode: continue_on_error
    worktree: true # Or { setup: npm ci }
    agent:
      name: coder
      prompt: "{{ ticket.id }}: {{ ticket.text }} Add a test, and never weaken one."
      check: npm test
      output: { summary: { type: string } }
