/** A sound file with every type of step and group. It needs `SAMPLE_FILES` beside it. */
export const SAMPLE = `workflow:
  name: café
  entry_point: split
  version: "1.0"
  input:
    inbox: {type: string}
    tone: {type: string, default: sec et précis}
  runtime:
    provider: {name: openai, base_url: "\${BASE:-http://127.0.0.1:1/v1}", api_key: "\${KEY:-none}"}
    max_session_seconds: \${SECONDS:-120}
    mcp_servers:
      notes: {command: notes-server, args: [--quiet]}
  limits: {max_iterations: 50, max_run_usd: 2.5}
agents:
  - name: split
    prompt: !file prompts/split.md
    output: !file fields.yaml
    retry: &patient {max_attempts: 4, backoff: fixed}
    routes:
      - {to: rate, when: "complaints"}
      - to: nothing
  - name: nothing
    type: terminate
    status: success
    reason: No complaints.
    output_template: {count: "0"}
  - name: count
    type: set
    value: "{{ rate.outputs | length }}"
  - name: save
    type: script
    command: tee
    args: ["{{ workflow.dir }}/ratings.json"]
    stdin: |
      {{ rate.outputs | json }}
  - name: pause
    type: wait
    duration: 250ms
    routes: [{to: approve}]
  - name: approve
    type: human_gate
    prompt: >
      Send {{ both.outputs.count }}
      replies?
    options:
      - {label: Send, value: send, route: details}
      - {label: Stop, value: stop, route: $end}
  - name: details
    type: questions
    questions:
      - text: Who signs?
        choices: [Zoë, Renée]
    routes: [{to: reply}]
  - name: reply
    type: workflow
    workflow: parts/reply.yaml
    input_mapping: {signer: "{{ details.output.answers.q1 }}"}
parallel:
  - {name: both, agents: [count, save], routes: [{to: pause}]}
for_each:
  - name: rate
    type: for_each
    source: split.output.complaints
    as: complaint
    agent:
      name: rater
      prompt: "How urgent, 1 to 5? {{ complaint }}"
      retry: {<<: *patient, max_attempts: 2}
      output: {urgency: {type: number, minimum: 1, maximum: 5}}
    routes: [{to: both}]
output:
  count: "{{ rate.count }}"
`;

export const SAMPLE_FILES = {
  "prompts/split.md": '{% include "tone.md" %}\nList the complaints in: {{ workflow.input.inbox }}\n',
  "prompts/tone.md": "Ton : {{ workflow.input.tone }}.\n",
  "fields.yaml": "complaints:\n  type: array\n  items: {type: string}\n",
  "parts/reply.yaml": `workflow:
  name: reply
  entry_point: write
  input:
    signer: {type: string}
agents:
  - name: write
    prompt: Sign as {{ workflow.input.signer }}.
`,
};
