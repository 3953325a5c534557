a misspelt option:
  troth.yaml: |
    seats:
      a: {provider: openai, model: m, temprature: 1}   <- E103 did you mean `temperature`
a seat's option at the top:
  troth.yaml: |
    concurrency: 4   <- E103 inside a seat
a limit inside a seat:
  troth.yaml: |
    seats:
      a: {provider: openai, model: m, calls: 4}   <- E103 `limits`
an option among the seats:
  troth.yaml: |
    seats:
      a: "openai:m"
      max_tokens: 4   <- E103 inside a seat
a model's option on a command:
  troth.yaml: |
    seats:
      a: {command: [cat], temperature: 1}   <- E103 `provider`
a command as one string:
  troth.yaml: |
    seats:
      a: {command: "cat -n"}   <- E103 no shell
a misspelt provider:
  troth.yaml: |
    seats:
      a: antropic:claude   <- E203 did you mean `anthropic`
a key in the file:
  troth.yaml: |
    seats:
      a: {provider: openai, model: m, api_key: sk-secret}   <- E103 api_key_env
a body that would change the model:
  troth.yaml: |
    seats:
      a: {provider: openrouter, model: m, extra_body: {models: [x]}}   <- E103 `models`
aliases in a circle:
  troth.yaml: |
    seats:
      a: b   <- E204 a -> b
      b: a
