# Scripted replies test the document, not a model.
subject: starter
cases:
  - name: an approved draft is returned with its verdict
    input: {task_brief: Name a prime number.}
    replies:
      writer: [Seven.]
      reviewer: [{reason: It is prime., approved: true}]
    expect:
      result: {draft: Seven., reason: It is prime., approved: true}

  - name: a reviewer that gives no verdict fails the run
    input: {task_brief: Name a prime number.}
    replies:
      writer: [Seven.]
      reviewer: [{$reply: Looks fine to me, $repeat: always}]
    expect: {status: failed, code: E402}
