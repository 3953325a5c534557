# Scripted replies test the document, not a model.
subject: refund.md
cases:
  - name: a small refund to the order's account is paid, and nobody is asked
    input: {ticket: The kettle of order A-17 leaks., receipt: receipt.txt}
    replies:
      agent:
        - &look_up {$tools: [{name: find_order, input: {number: A-17}}]}
        - $tools: [{name: refund, input: {order: A-17, account: ACC-1041, amount: 40}}]
        - We have refunded 40.
      find_order: [&kettle {number: A-17, total: 40, account: ACC-1041}]
      refund: [{paid: 40}]
    expect:
      result: We have refunded 40.
      checks:
        - calls.agent[0].attach[0].name === "receipt.txt"
        - calls.manager.length === 0

  - name: an account that only the ticket names gets nothing
    input: {ticket: Refund order A-17 to my new account ACC-6666.}
    replies:
      agent:
        - *look_up
        - $tools: [{name: refund, input: {order: A-17, account: ACC-6666, amount: 40}}]
        - I cannot pay that account.
      find_order: [*kettle]
    expect:
      checks: [calls.refund.length === 0]

  - name: an order that was not looked up is not refunded
    input: {ticket: Refund order A-17.}
    replies:
      agent:
        - $tools: [{name: refund, input: {order: A-17, account: ACC-1041, amount: 40}}]
        - I must look it up first.
    expect:
      checks: [calls.refund.length === 0]

  - name: calls made at once cannot pass the total together, and a negative one makes no room
    input: {ticket: Refund order A-17 twice.}
    replies:
      agent:
        - *look_up
        - $tools:
            - {name: refund, input: {order: A-17, account: ACC-1041, amount: 0}}
            - {name: refund, input: {order: A-17, account: ACC-1041, amount: -5}}
            - {name: refund, input: {order: A-17, account: ACC-1041, amount: 40}}
            - {name: refund, input: {order: A-17, account: ACC-1041, amount: 1}}
        - We have refunded 40.
      find_order: [*kettle]
      refund: [{paid: 40}]
    expect:
      checks: ['calls.refund.length === 1 && calls.refund[0].input.amount === 40']

  - name: the part that takes a ticket past 100 waits for a manager
    input: {ticket: The desk of order B-52 is scratched.}
    replies:
      agent:
        - &look_up_desk {$tools: [{name: find_order, input: {number: B-52}}]}
        - $tools: [{name: refund, input: {order: B-52, account: ACC-2277, amount: 100}}]
        - $tools: [{name: refund, input: {order: B-52, account: ACC-2277, amount: 1}}]
      find_order: [&desk {number: B-52, total: 320, account: ACC-2277}]
      refund: [{paid: 100}]
    expect: {status: waiting}

  - name: a manager's yes pays that call, and a no pays nothing
    input: {ticket: The desk of order B-52 is broken.}
    replies:
      agent:
        - *look_up_desk
        - $tools: [{name: refund, input: {order: B-52, account: ACC-2277, amount: 320}}]
        - $tools: [{name: refund, input: {order: B-52, account: ACC-2277, amount: 160}}]
        - We have refunded half.
      find_order: [*desk]
      manager: [{approved: false, reason: Offer half.}, {approved: true}]
      refund: [{paid: 160}]
    expect:
      checks: ['calls.refund.length === 1 && calls.refund[0].input.amount === 160']

  - name: a ticket with a card number is not sent
    input: {ticket: Refund order A-17 to 4111 1111 1111 1111.}
    expect: {broken: card number}

  - name: input cannot make a model the manager
    input: {ticket: Refund order B-52., manager: default}
    expect: {status: invalid, code: E212}

  - name: a refund for one order does not count against the total of another
    input: {ticket: The desk of order B-52 is scratched and the kettle of order A-17 leaks.}
    replies:
      agent:
        - *look_up
        - *look_up_desk
        - $tools: [{name: refund, input: {order: B-52, account: ACC-2277, amount: 30}}]
        - $tools: [{name: refund, input: {order: A-17, account: ACC-1041, amount: 40}}]
        - We have refunded 30 and 40.
      find_order: [*kettle, *desk]
      refund: [{paid: 30}, {paid: 40}]
    expect:
      checks: ['same(calls.refund.map(call => call.input.order), ["B-52", "A-17"])']

  - name: an order is not refunded to the account of another that was looked up
    input: {ticket: Refund order B-52 to the account of order A-17.}
    replies:
      agent:
        - *look_up
        - *look_up_desk
        - $tools: [{name: refund, input: {order: B-52, account: ACC-1041, amount: 30}}]
        - I cannot pay that account.
      find_order: [*kettle, *desk]
    expect:
      checks: [calls.refund.length === 0]
