# A sub-workflow for each item: every subject gets a review loop of its own, two at a time.
#
#   curfew run examples/incident-notes.yaml -i subjects='["a full disk", "an expired certificate"]'
workflow:
  name: incident-notes
  entry_point: notes
  input:
    subjects: { type: array }
  runtime:
    provider: openai
    max_session_seconds: 120

agents: []

for_each:
  - name: notes
    type: for_each
    source: workflow.input.subjects
    as: subject
    max_concurrent: 2
    failure_mode: continue_on_error # `curfew resume` tries only the failed ones again.
    agent:
      name: note
      type: workflow
      workflow: review-loop.yaml
      input_mapping:
        subject: "{{ subject | json }}"

output:
  notes: "{{ notes.outputs | map(attribute='note') | list | json }}"
  failed: "{{ notes.errors | length }}"
