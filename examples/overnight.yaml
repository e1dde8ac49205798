# Leave an agent with a failing test suite. The file runs the tests itself, so the agent's word is not taken for it.
# The agent can edit the working folder and run any command as you: use a checkout that you can throw away.
#
#   curfew run examples/overnight.yaml --id tonight --detach -i test="npm test"
#   curfew status tonight
#   curfew resume tonight --limit max_run_usd=40     in the morning, if a limit stopped it
workflow:
  name: overnight
  entry_point: test
  input:
    test: { type: string, default: npm test }
  runtime:
    provider: claude
    builtin_tools: [read, write, shell]
  limits:
    max_iterations: 7 # Three tries, with the tests before and after each.
    max_run_usd: 20

agents:
  - name: test
    type: script
    command: sh
    args: [-c, "{{ workflow.input.test }}"]
    timeout: 1800
    idempotent: true
    routes:
      - { to: $end, when: exit_code == 0 }
      - to: mend

  - name: mend
    system_prompt: You mend code. Find the cause, make the smallest change, and never weaken or skip a test.
    prompt: |
      `{{ workflow.input.test }}` fails. Make it pass. The end of its output:

      {{ (test.output.stdout ~ test.output.stderr)[-6000:] }}
    max_session_seconds: 7200
    max_agent_iterations: 300
    output:
      change: { type: string, description: What was wrong and what you changed }
    routes:
      - to: test

output:
  tries: "{{ context.iteration // 2 }}"
  change: "{{ mend.output.change | default('The tests passed as they were.') }}"
