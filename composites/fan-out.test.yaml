# Scripted replies test the document, not a model.
subject: fan-out
cases:
  - name: replies keep the order asked, though the first arrives last
    input: {delegates: [lawyer, accountant], briefs: [Is the lease valid?, Is the rent affordable?]}
    replies:
      delegates: [{$reply: The lease is valid., $after: 2}, {$reply: The rent is too high., $after: 1}]
    expect:
      result: [The lease is valid., The rent is too high.]

  - name: one string goes to every delegate
    input: {delegates: [lawyer, accountant], briefs: Should we sign the lease?}
    replies:
      delegates: [Sign it today., Ask for a discount.]
    expect:
      result: [Sign it today., Ask for a discount.]

  - name: without briefs the task goes to every delegate
    input: {delegates: [lawyer, accountant], task_brief: Should we sign the lease?}
    replies:
      delegates: [Sign it today., Ask for a discount.]
    expect:
      result: [Sign it today., Ask for a discount.]

  - name: beside briefs the task is background
    input:
      delegates: [lawyer, accountant]
      briefs: [Is the lease valid?, Is the rent affordable?]
      task_brief: We are moving office in May.
    replies:
      delegates: [The lease is valid., The rent is too high.]
    expect:
      checks: ["receives(calls.delegates, input.task_brief)"]

  - name: a single delegate answers every brief
    input: {delegates: [lawyer], briefs: [Is the lease valid?, Can we sublet?, Who pays for repairs?]}
    replies:
      delegates: [The lease is valid., Only with consent., The landlord does.]
    expect:
      result: [The lease is valid., Only with consent., The landlord does.]

  - name: a composite's result is kept as an object
    input: {delegates: [guard], task_brief: Should we sign the lease?}
    replies:
      delegates/guard: [{reason: No lease is attached., proceed: false}]
    expect:
      result: [{proceeded: false, reason: No lease is attached., output: null}]

  - name: one delegate that fails fails the run
    input: {delegates: [lawyer, accountant], briefs: Should we sign the lease?}
    replies:
      delegates: [Sign it today., {$error: the provider is down}]
    expect: {status: failed, code: E401}

  - name: too few briefs are refused
    input: {delegates: [lawyer, accountant], briefs: [Is the lease valid?]}
    expect: {status: invalid, code: E202}

  - name: too many briefs are refused
    input: {delegates: [lawyer, accountant], briefs: [Is the lease valid?, Can we sublet?, Who pays for repairs?]}
    expect: {status: invalid, code: E202}

  - name: an empty list of briefs is refused
    input: {delegates: [lawyer], briefs: []}
    expect: {status: invalid, code: E202}

  - name: no brief at all is refused
    input: {delegates: [lawyer, accountant]}
    expect: {status: invalid, code: E202}

  - name: no delegates are refused
    input: {delegates: [], briefs: Should we sign the lease?}
    expect: {status: invalid, code: E202}
