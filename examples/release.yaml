# Scripts, a model and a person: read the commits, draft the notes, ask, and only then make a local tag.
# Run it in a git repository. With no terminal the gate waits for `curfew answer ID tag`.
#
#   curfew run examples/release.yaml -i version=1.10
workflow:
  name: release
  entry_point: commits
  input:
    version: { type: string }
  runtime:
    provider: openai

agents:
  - name: commits
    type: script
    command: git
    args: [log, --max-count=50, --format=%s]
    idempotent: true # It only reads, so it may run again after a crash.
    routes:
      - { to: notes, when: exit_code == 0 }
      - to: no_commits

  - name: notes
    prompt: |
      Write release notes for version {{ workflow.input.version }} from these commit subjects.
      Leave out what users would not notice.

      {{ commits.output.stdout }}
    output:
      text: { type: string }
    routes:
      - to: sign_off

  - name: sign_off
    type: human_gate
    prompt: |
      {{ notes.output.text }}

      Tag v{{ workflow.input.version }} with these notes?
    options: # --skip-gates takes the first, so that is the safe one.
      - { label: Not yet, value: hold, route: $end }
      - { label: Tag it, value: tag, route: tag }

  - name: tag # It runs at most once, whatever crashes.
    type: script
    command: git
    args: [tag, --annotate, --file=-, "v{{ workflow.input.version }}"]
    stdin: "{{ notes.output.text }}"

  - name: no_commits
    type: terminate
    status: failed
    reason: "git log failed: {{ commits.output.stderr }}"
    output_template: { tagged: "false" }

output:
  tagged: "{{ tag is defined and tag.output.exit_code == 0 }}"
  notes: "{{ notes.output.text }}"
