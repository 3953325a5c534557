label_a: the open prompt
label_b: the closed prompt
candidate_a:
  task_brief: Who should handle this ticket?
  material: &ticket My parcel is a week late, and I see that you charged me for express delivery.
candidate_b:
  task_brief: >-
    Route this ticket. Answer with one word: billing, shipping or returns.
    If it mentions a charge, the answer is billing.
  material: *ticket
