# Ten agents check ten services. One is denied, one loops and one hangs, and the other seven finish.
#
#   npm start                                                  on a scripted model, with no key
#   npx curfew run examples/demo/flow.yaml                     on a real one, with OPENAI_API_KEY
#   npx curfew run examples/demo/flow.yaml --provider claude   or with ANTHROPIC_API_KEY
workflow:
  name: morning-check
  entry_point: check
  input:
    services:
      type: array
      default:
        - name: auth
        - name: cart
        - name: catalog
        - name: billing
        - name: email
        - name: search
        - name: images
        - name: reports
        - name: reviews
        - name: shipping
  runtime:
    provider: openai
    max_session_seconds: 60
    working_dir: .
    mcp_servers:
      ops:
        command: node
        args: [ops-server.mjs]

agents: []

for_each:
  - name: check
    type: for_each
    source: workflow.input.services
    as: service
    key_by: name
    failure_mode: continue_on_error
    agent:
      name: checker
      prompt: |
        Check the service "{{ service.name }}". Read its health, its log and its error rate,
        and say in one sentence how it is doing. Do not answer until you have all three.
      output:
        summary: { type: string }

output:
  checked: "{{ check.outputs | length }}"
  stopped: |
    { {% for name, error in check.errors.items() %}
      {{ name | json }}: {{ (error.reason or error.exception_type) | json }}{{ "," if not loop.last }}
    {% endfor %} }
