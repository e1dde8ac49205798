# A writer and a critic take turns until the draft is good enough, or has had three rounds.
#
#   curfew run examples/review-loop.yaml -i subject="a retry that charges a card twice"
workflow:
  name: review-loop
  entry_point: write
  input:
    subject:
      type: string
      description: What the incident note is about
  runtime:
    provider: openai
    max_session_seconds: 120

agents:
  - name: write
    prompt: |
      Write an incident note of at most 120 words about {{ workflow.input.subject }}.
      {% if write is defined and critique is defined %}
      Your last draft was:
      {{ write.output.note }}

      Mend this: {{ critique.output.advice }}
      {% endif %}
    output:
      note: { type: string }
    routes:
      - to: critique

  - name: critique
    prompt: |
      Score this incident note from 1 to 10. It should say what broke, who noticed, and what changes now.

      {{ write.output.note }}
    output:
      score: { type: number, minimum: 1, maximum: 10 }
      advice: { type: string, description: The one change that would help most }
    routes:
      - to: $end
        when: "{{ output.score >= 8 or context.iteration >= 6 }}"
      - to: write

output:
  note: "{{ write.output.note }}"
  score: "{{ critique.output.score }}"
  rounds: "{{ context.iteration // 2 }}"
