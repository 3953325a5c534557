# The four seats of assertion-pool-comparator. A handle that is unset, or is not the pinned id, fails the run.
seats:
  scanner-sonnet: {provider: openrouter, model: "${SCANNER_SONNET_MODEL}"}
  scanner-grok: {provider: openrouter, model: "${SCANNER_GROK_MODEL}"}
  scanner-gemini: {provider: openrouter, model: "${SCANNER_GEMINI_MODEL}"}
  judge-sol: {provider: openrouter, model: "${JUDGE_SOL_MODEL}"}
privacy: {hosts: [openrouter.ai], retention: none, vouched: [ours]}
