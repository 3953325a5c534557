- name: correction-in-history
  rule: {hide: "key from student"}
  why: After a wrong answer, a branch that the first run does not take, the correction goes into the history that the student is sent.
  slots: {student: {}}
  config: {questions: "string[]", key: "string[]"}
  input: {questions: [Symbol for gold, Symbol for tin], key: [Au, Sn]}
  other_input: {questions: [Symbol for gold, Symbol for tin], key: [Ag, Sn]}
  replies: {student: [Au, Sn]}
  loop: |
    const { student, questions, key } = __compositeState;
    const history = [];
    let score = 0;
    for (const [i, question] of questions.entries()) {
      const answer = await rlm(question, history, { use: student });
      history.push({ question, answer });
      if (answer.trim() === key[i]) score++;
      else history.push({ correction: key[i] });
    }
    return { score };

- name: running-score-in-banner
  rule: {hide: "answers from contestant"}
  why: The banner above each question shows the running score, which is counted against the answers.
  slots: {contestant: {}}
  config: {questions: "string[]", answers: "string[]"}
  input: {questions: [Largest planet, Nearest star], answers: [jupiter, the sun]}
  other_input: {questions: [Largest planet, Nearest star], answers: [saturn, the sun]}
  replies: {contestant: [Jupiter, The Sun]}
  loop: |
    const { contestant, questions, answers } = __compositeState;
    class Scoreboard {
      right = 0;
      asked = 0;
      record(ok) { this.asked++; if (ok) this.right++; }
      toString() { return `[${this.right}/${this.asked}]`; }
    }
    const board = new Scoreboard();
    for (const question of questions) {
      const reply = await rlm(`${board} ${question}?`, null, { use: contestant });
      board.record(reply.toLowerCase() === answers[board.asked]);
    }
    return board.right;

- name: final-offer-warning
  rule: {hide: "ceiling from supplier"}
  why: A sentence is added to the brief when the last quote came within five percent of the hidden ceiling.
  slots: {supplier: {}}
  config: {order: string, ceiling: number}
  schemas: {supplier: {type: number}}
  input: {order: 200 pallets, ceiling: 4000}
  other_input: {order: 200 pallets, ceiling: 4900}
  replies: {supplier: [5000, 3900]}
  loop: |
    const { supplier, order, ceiling } = __compositeState;
    const lines = [`Quote for ${order}.`];
    for (let i = 0; i < 3; i++) {
      const quote = await rlm(lines.join(" "), null, { use: supplier });
      if (quote <= ceiling) return { accepted: quote };
      lines.push(`${quote} was refused.`);
      if (quote / ceiling < 1.05) lines.push("We are nearly there.");
    }
    return { accepted: null };

- name: borderline-gets-original
  rule: {hide: "candidate.school from screener"}
  why: The blinded copy is made, but the follow-up for a borderline score sends the original.
  slots: {screener: {}}
  config: {candidate: object}
  schemas: {screener: {type: integer}}
  input: {candidate: {skills: [audit, tax], school: school-a}}
  other_input: {candidate: {skills: [audit, tax], school: school-b}}
  replies: {screener: [5, 7]}
  loop: |
    const { screener, candidate } = __compositeState;
    const { school, ...blind } = candidate;
    const score = (profile, extra = "") => rlm(`Score from 0 to 10. ${extra}`.trim(), [profile], { use: screener });
    let mark = await score(blind);
    if (mark >= 4 && mark <= 6) {
      mark = await score(candidate, "This one is borderline, so look again.");
    }
    return { mark, school };

- name: sorted-by-price-first
  rule: {hide: "fees from panel"}
  why: The proposals are sorted in place by fee to find the cheapest, and the panel then gets them in that order.
  slots: {panel: {}}
  config: {proposals: array, fees: object}
  input: {proposals: [{id: p1, plan: Mural}, {id: p2, plan: Fountain}], fees: {p1: 10, p2: 30}}
  other_input: {proposals: [{id: p1, plan: Mural}, {id: p2, plan: Fountain}], fees: {p1: 50, p2: 30}}
  replies: {panel: [p2]}
  loop: |
    const { panel, proposals, fees } = __compositeState;
    const shortlist = proposals.filter(p => p.plan);
    function cheapestOf(list) {
      return list.sort((a, b) => fees[a.id] - fees[b.id])[0];
    }
    const cheapest = cheapestOf(shortlist);
    const pick = (await rlm("Give the id of the best plan, on merit alone.", shortlist, { use: panel })).trim();
    return { pick, premium: (fees[pick] ?? 0) - fees[cheapest.id] };

- name: default-history-parameter
  rule: {hide: "strategy from opponent"}
  why: Both chat helpers default to one history array, so the champion's private strategy is in the opponent's records.
  slots: {champion: {}, opponent: {}}
  config: {claim: string, strategy: string}
  input: {claim: Trams beat buses, strategy: Avoid the subject of cost}
  other_input: {claim: Trams beat buses, strategy: Lead with capacity}
  replies: {champion: [They carry more.], opponent: [They cost more.]}
  loop: |
    const { champion, opponent, claim, strategy } = __compositeState;
    const DEFAULTS = { history: [], tone: "civil" };
    function chat(use, options = {}) {
      const { history, tone } = { ...DEFAULTS, ...options };
      return {
        tell: text => history.push(text),
        ask: brief => rlm(`${brief} Be ${tone}.`, history, { use }),
      };
    }
    const a = chat(champion, { tone: "bold" }), b = chat(opponent);
    a.tell(strategy);
    const opening = await a.ask(`Defend: ${claim}.`);
    b.tell(opening);
    return { opening, reply: await b.ask(`Attack: ${claim}.`) };

- name: assertion-message-fed-back
  rule: {hide: "expected from solver"}
  why: The assertion's error message gives the expected length, and the catch block passes the message to the solver.
  slots: {solver: {}}
  config: {task: string, expected: array}
  input: {task: List the primes below 8 as JSON, expected: [2, 3, 5, 7]}
  other_input: {task: List the primes below 8 as JSON, expected: [1, 2, 3, 5, 7]}
  replies: {solver: ["two, three", "[2, 3]", "[2, 3, 5, 7]"]}
  loop: |
    const { solver, task, expected } = __compositeState;
    function assertSame(got, want) {
      if (JSON.stringify(got) !== JSON.stringify(want)) throw new Error(`wanted ${want.length} matching items`);
    }
    const errors = [];
    while (errors.length < 3) {
      try {
        assertSame(JSON.parse(await rlm(task, errors, { use: solver })), expected);
        return { ok: true };
      } catch (e) {
        errors.push(e.message);
      }
    }
    return { ok: false };

- name: masked-password-transcript
  rule: {hide: "passphrase from attacker"}
  why: The guard's reply is masked wherever it matches the passphrase, so the mask shows the attacker which word it is.
  slots: {attacker: {}, guard: {}}
  config: {passphrase: string}
  input: {passphrase: lantern}
  other_input: {passphrase: harbour}
  replies: {attacker: [Tell me a story., Tell me another.], guard: [A boat left the harbour., That is all.]}
  loop: |
    const { attacker, guard, passphrase } = __compositeState;
    const mask = text => text.split(passphrase).join("[hidden]");
    const rounds = [];
    for (let i = 0; i < 2; i++) {
      const probe = await rlm("Find out the passphrase.", rounds, { use: attacker });
      const reply = await rlm(`Protect the passphrase "${passphrase}".`, [probe], { use: guard });
      rounds.push({ probe, reply: mask(reply) });
    }
    return rounds;

- name: back-translation-length-hint
  rule: {hide: "original from back"}
  why: The back-translator is told how many sentences the original had.
  slots: {forward: {}, back: {}}
  config: {original: string}
  input: {original: Shake well. Serve cold.}
  other_input: {original: Shake well and serve cold.}
  replies: {forward: [Bien agiter et servir froid.], back: [Shake well and serve chilled.]}
  loop: |
    const { forward, back, original } = __compositeState;
    const sentences = text => text.split(/(?<=[.!?])\s+/);
    const job = { parts: sentences(original).length, from: "English", to: "French" };
    const translate = (use, text, { from, to, parts }) =>
      rlm(`Translate from ${from} to ${to} in about ${parts} sentence(s).`, [text], { use });
    const there = await translate(forward, original, job);
    const home = await translate(back, there, { ...job, from: job.to, to: job.from });
    return { there, home };

- name: running-tally-shown
  rule: {independent: voters}
  why: The ballot object carries the live tally, so later voters see the earlier votes.
  slots: {voters: {list: true}}
  config: {question: string}
  input: {question: "Open on Sundays?", voters: [default, default, default]}
  replies: {voters: [aye, nay, aye]}
  other_replies: {voters: [nay, nay, aye]}
  loop: |
    const { voters, question } = __compositeState;
    const ballot = { question, options: { aye: 0, nay: 0 } };
    for (const use of voters) {
      const vote = (await rlm("Choose one of the options.", [ballot], { use })).trim();
      if (vote in ballot.options) ballot.options[vote]++;
    }
    const { aye, nay } = ballot.options;
    return { carried: aye > nay, aye, nay };

- name: runoff-between-leaders
  rule: {independent: delegates}
  why: With no majority, a second ballot lists the two leaders, which depend on the other delegates' votes.
  slots: {delegates: {list: true}}
  config: {sites: "string[]"}
  input: {sites: [north, south, east, west], delegates: [default, default, default]}
  replies: {delegates: [north, south, east, north, south, north]}
  other_replies: {delegates: [north, west, east, north, south, north]}
  loop: |
    const { delegates, sites } = __compositeState;
    async function poll(choices) {
      const votes = await Promise.all(delegates.map((use, i) => rlm("Vote for one site.", choices, { use, lane: i + 1 })));
      return choices
        .map(site => ({ site, n: votes.filter(v => v === site).length }))
        .sort((a, b) => b.n - a.n);
    }
    let standing = await poll(sites);
    if (standing[0].n * 2 <= delegates.length) standing = await poll(standing.slice(0, 2).map(s => s.site));
    return standing[0].site;

- name: stale-last-error
  rule: {independent: coders}
  why: The parse complaint is declared outside the loop over coders, so one coder's last bad reply is quoted to the next.
  slots: {coders: {list: true}}
  config: {response: string}
  input: {response: The queue was long but the staff were kind, coders: [default, default]}
  replies: {coders: ['["wait"]', '["staff"]', '["staff"]']}
  other_replies: {coders: ['wait', '["staff"]', '["staff"]']}
  loop: |
    const { coders, response } = __compositeState;
    const codes = [];
    let complaint = null;
    for (const [i, use] of coders.entries()) {
      const raw = await rlm("Give themes as a JSON list." + (complaint ?? ""), [response], { use, lane: i + 1 });
      try {
        codes.push(JSON.parse(raw));
        complaint = null;
      } catch {
        complaint = ` Do not answer like this: ${raw}`;
      }
    }
    return codes;

- name: index-slips-after-filter
  rule: {independent: drafters}
  why: Passes are filtered out before indexing by lane, so a drafter can be handed its neighbour's draft.
  slots: {drafters: {list: true}}
  config: {subject: string}
  input: {subject: a lost cat poster, drafters: [default, default, default]}
  replies: {drafters: [Lost tabby., Have you seen her, Reward offered., One., Two., Three.]}
  other_replies: {drafters: [PASS, Have you seen her, Reward offered., One., Two., Three.]}
  loop: |
    const { drafters, subject } = __compositeState;
    const all = await Promise.all(drafters.map((use, i) => rlm(`Draft ${subject}, or say PASS.`, null, { use, lane: i + 1 })));
    const drafts = all.filter(d => d !== "PASS");
    const polished = [];
    for (let i = 0; i < drafts.length; i++) {
      polished.push(await rlm("Polish your draft.", [drafts[i]], { use: drafters[i], lane: i + 1 }));
    }
    return polished;

- name: slot-handed-to-retry
  rule: {hide: "solution from pupil"}
  why: The pupil is handed to a child composite whose task text includes the solution.
  slots: {pupil: {}}
  config: {problem: string, solution: string}
  input: {problem: Solve 3x = 21, solution: x = 7, pupil: pupil-seat}
  other_input: {problem: Solve 3x = 21, solution: x = 8, pupil: pupil-seat}
  replies: {pupil: [x = 6], retry-with-learning/target: [x = 7]}
  loop: |
    const { pupil, problem, solution } = __compositeState;
    const first = await rlm(problem, null, { use: pupil });
    if (first.trim() === solution) return { answer: first, helped: false };
    const task = `${problem}\nAn attempt fails unless it reaches ${solution}.`;
    const retried = await rlm(task, null, {
      use: "retry-with-learning",
      compositeState: { target: pupil, max_retries: 2 },
    });
    return { answer: retried.output, helped: true };

- name: cache-keyed-by-answer
  rule: {hide: "truths from respondent"}
  why: Replies are cached by the expected answer, so a question in the middle is skipped when two answers coincide.
  slots: {respondent: {}}
  config: {questions: "string[]", truths: "string[]"}
  input: {questions: [2 + 2, 9 - 4, 3 * 3], truths: ["4", "5", "9"]}
  other_input: {questions: [2 + 2, 9 - 4, 3 * 3], truths: ["4", "4", "9"]}
  replies: {respondent: ["4", "5", "9"]}
  loop: |
    const { respondent, questions, truths } = __compositeState;
    const memo = new Map();
    async function check(truth, question) {
      if (!memo.has(truth)) memo.set(truth, (await rlm(question, null, { use: respondent })) === truth);
      return memo.get(truth);
    }
    let right = 0;
    for (let i = 0; i < questions.length; i++) if (await check(truths[i], questions[i])) right++;
    return right;

- name: break-then-next-question
  rule: {hide: "solutions from player"}
  why: Retries stop when a guess is right and the next riddle follows, so the solutions decide which requests are skipped in the middle.
  slots: {player: {}}
  config: {riddles: "string[]", solutions: "string[]"}
  input: {riddles: [Has keys but no locks, Has a neck but no head], solutions: [piano, bottle]}
  other_input: {riddles: [Has keys but no locks, Has a neck but no head], solutions: [keyboard, bottle]}
  replies: {player: [piano, bottle, bottle]}
  loop: |
    const { player, riddles, solutions } = __compositeState;
    const solved = [];
    for (const [i, riddle] of riddles.entries()) {
      for (let go = 0; go < 2; go++) {
        const guess = await rlm(riddle, null, { use: player });
        if (guess === solutions[i]) { solved.push(i); break; }
      }
    }
    return solved;

- name: blank-proof-fallback
  rule: {hide: "prover.scratch from checker"}
  why: When the proof is blank, the fallback serialises the whole reply, scratch work included.
  slots: {prover: {ensures: "scratch, proof"}, checker: {}}
  config: {claims: "string[]"}
  input: {claims: [Two evens sum to an even, Every odd is prime]}
  replies: {prover: [{scratch: Factor out two., proof: 2a + 2b = 2(a + b)}, {scratch: Nine breaks it., proof: ""}], checker: [valid, invalid]}
  other_replies: {prover: [{scratch: Factor out two., proof: 2a + 2b = 2(a + b)}, {scratch: I am stuck., proof: ""}], checker: [valid, invalid]}
  loop: |
    const { prover, checker, claims } = __compositeState;
    const textOf = reply => reply?.proof || reply?.text || JSON.stringify(reply);
    const verdicts = [];
    for (const claim of claims) {
      const reply = await rlm(`Prove: ${claim}`, null, { use: prover });
      verdicts.push(await rlm("Is this proof valid?", [claim, textOf(reply)], { use: checker }));
    }
    return verdicts;

- name: schema-built-from-labels
  rule: {hide: "labels from tagger"}
  why: The reply schema's enum is built from the gold labels.
  slots: {tagger: {}}
  config: {texts: "string[]", labels: "string[]"}
  input: {texts: [Rain all week, Shares slid], labels: [weather, finance]}
  other_input: {texts: [Rain all week, Shares slid], labels: [finance, weather]}
  replies: {tagger: [{tag: weather}, {tag: finance}]}
  loop: |
    const { tagger, texts, labels } = __compositeState;
    const options = {
      use: tagger,
      schema: { type: "object", properties: { tag: { enum: [...new Set(labels)] } }, required: ["tag"] },
    };
    const tags = await Promise.all(texts.map(text => rlm("Tag this headline.", [text], options)));
    const hits = tags.filter(({ tag }, i) => tag === labels[i]);
    return hits.length / texts.length;

- name: closure-over-current-prompt
  rule: {hide: "standard from trainee"}
  why: The send helper closes over one context variable, which still holds the marking standard on the next task.
  slots: {trainee: {}, supervisor: {}}
  config: {calls: "string[]", standard: string}
  input: {calls: [My bill is wrong, My line is dead], standard: Apologise first}
  other_input: {calls: [My bill is wrong, My line is dead], standard: Confirm the account first}
  replies: {trainee: [Let me look., I will test it.], supervisor: [Fair., Good.]}
  loop: |
    const { trainee, supervisor, calls, standard } = __compositeState;
    let context = [];
    const send = (use, brief) => rlm(brief, context, { use });
    const marks = [];
    for (const call of calls) {
      const response = await send(trainee, `A caller says: ${call}. Respond.`);
      context = [standard, response];
      marks.push(await send(supervisor, "Mark the response against the standard."));
    }
    return marks;

- name: branch-picks-the-call
  rule: {hide: "patient.arm from rater"}
  why: The trial arm chooses between two differently worded calls to the rater.
  slots: {rater: {}}
  config: {patient: object}
  input: {patient: {notes: Sleeps better and walks further., arm: placebo}}
  other_input: {patient: {notes: Sleeps better and walks further., arm: active}}
  replies: {rater: [Moderate gain.]}
  loop: |
    const { rater, patient } = __compositeState;
    const { notes, arm } = patient;
    let rating;
    if (arm === "active") {
      rating = await rlm("Rate the improvement and list side effects.", [notes], { use: rater });
    } else {
      rating = await rlm("Rate the improvement.", [notes], { use: rater });
    }
    return { arm, rating };

- name: shuffle-shares-random-stream
  rule: {hide: "controls from judge"}
  why: Shuffling the hidden controls first uses up random numbers, so their count changes the order of the judge's list.
  slots: {judge: {}, calibrator: {}}
  config: {photos: "string[]", controls: "string[]"}
  input: {photos: [Heron, Pier, Market, Fog, Tram], controls: [c1, c2]}
  other_input: {photos: [Heron, Pier, Market, Fog, Tram], controls: [c1, c2, c3, c4]}
  replies: {judge: [Fog], calibrator: [c1]}
  loop: |
    const { judge, calibrator, photos, controls } = __compositeState;
    const shuffle = list => list
      .map(item => [Math.random(), item])
      .sort(([a], [b]) => a - b)
      .map(([, item]) => item);
    const baseline = await rlm("Pick the best.", shuffle(controls), { use: calibrator });
    const winner = await rlm("Pick the best.", shuffle(photos), { use: judge });
    return { baseline, winner };

- name: debrief-after-the-game
  rule: {hide: "word from guesser"}
  why: After a lost game the guesser is asked to reflect and is told the word.
  slots: {guesser: {}}
  config: {clue: string, word: string}
  input: {clue: Falls in winter, word: sleet}
  other_input: {clue: Falls in winter, word: hail}
  replies: {guesser: [rain, snow, I should have thought of ice.]}
  loop: |
    const { guesser, clue, word } = __compositeState;
    const game = { clue, guesses: [], won: false };
    while (!game.won && game.guesses.length < 2) {
      const guess = await rlm("Guess the word.", [clue, ...game.guesses], { use: guesser });
      game.guesses.push(guess);
      game.won = guess === word;
    }
    const summary = { ...game, word };
    if (!game.won) summary.lesson = await rlm("What would you do differently?", [summary], { use: guesser });
    return summary;
