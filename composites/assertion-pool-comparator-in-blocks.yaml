name: assertion-pool-comparator-in-blocks
kind: program
description: >-
  Runs pool-comparator-in-blocks on four pinned models: three scanners from different makers, and one judge.
  A seat that is missing, or is any other model, fails the run.
compose: pool-comparator-in-blocks
with:
  scanners: [scanner-sonnet, scanner-grok, scanner-gemini]
  judge: judge-sol
pins:
  scanners: [anthropic/claude-sonnet-5, x-ai/grok-4.5, google/gemini-3.5-flash]
  judge: openai/gpt-5.6-sol
