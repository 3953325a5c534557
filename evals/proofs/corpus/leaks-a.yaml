- name: whole-card-rendered
  rule: {hide: "card.back from learner"}
  why: The retry template is handed the whole card and prints the first letter of its back.
  slots: {learner: {}}
  config: {card: object}
  templates: {first: "Translate: {{ front }}", again: "Not quite. Translate: {{ front }} (it starts with {{ back[0] }})"}
  input: {card: {front: der Hund, back: dog}}
  other_input: {card: {front: der Hund, back: hound}}
  replies: {learner: [cat, dog, hound]}
  loop: |
    const { learner, card } = __compositeState;
    let template = "first";
    for (let tries = 1; tries <= 3; tries++) {
      const answer = await rlm(render(template, card), null, { use: learner });
      if (answer.trim().toLowerCase() === card.back) return { known: true, tries };
      template = "again";
    }
    return { known: false };

- name: higher-or-lower
  rule: {hide: "weight from guesser"}
  why: The guesser is told on which side of the hidden weight each guess fell.
  slots: {guesser: {}}
  config: {weight: integer}
  schemas: {guesser: {type: integer}}
  input: {weight: 620}
  other_input: {weight: 310}
  replies: {guesser: [500, 620, 310]}
  loop: |
    const { guesser, weight } = __compositeState;
    let [low, high] = [1, 1000];
    for (let turn = 1; turn <= 3; turn++) {
      const guess = await rlm(`Guess the ox's weight, from ${low} to ${high} kg.`, null, { use: guesser });
      if (guess === weight) return { turn };
      if (guess < weight) low = guess + 1;
      else high = guess - 1;
    }
    return { turn: null };

- name: counter-clamped-to-floor
  rule: {hide: "minimum from customer"}
  why: The counter-offer is clamped to the hidden minimum, which shows only when the midpoint falls below it.
  slots: {customer: {}}
  config: {list_price: number, minimum: number}
  schemas: {customer: {type: object, properties: {offer: {type: number}}, required: [offer]}}
  input: {list_price: 1000, minimum: 600}
  other_input: {list_price: 1000, minimum: 880}
  replies: {customer: [{offer: 700}, {offer: 900}]}
  loop: |
    const { customer, list_price, minimum } = __compositeState;
    let ask = list_price;
    for (let round = 0; round < 4; round++) {
      const { offer } = await rlm(`The sofa is ${ask}. What do you offer?`, null, { use: customer });
      if (offer >= ask) return { price: ask };
      ask = Math.max(minimum, Math.round((ask + offer) / 2));
    }
    return { price: null };

- name: redacted-wrong-object
  rule: {hide: "entry.studio from juror"}
  why: The studio is blanked on the wrapper's top level, while the wrapper still holds the original entry by reference.
  slots: {juror: {}}
  config: {entry: object, categories: "string[]"}
  input: {entry: {title: Reed house, studio: studio-3}, categories: [form, comfort]}
  other_input: {entry: {title: Reed house, studio: studio-8}, categories: [form, comfort]}
  replies: {juror: [Graceful., Draughty.]}
  loop: |
    const { juror, entry, categories } = __compositeState;
    const wrap = (source, category) => ({ ...source, category, meta: { source, version: 1 } });
    const blind = packet => Object.assign({}, packet, { studio: "withheld" });
    const comments = {};
    for (const category of categories) {
      comments[category] = await rlm("Comment on this entry.", [blind(wrap(entry, category))], { use: juror });
    }
    return comments;

- name: options-answer-inserted
  rule: {hide: "item.correct from sitter"}
  why: The correct option is moved to the end of the list before the options are shown.
  slots: {sitter: {}}
  config: {item: object}
  input: {item: {stem: "Which floats?", options: [cork, lead, granite], correct: 0}}
  other_input: {item: {stem: "Which floats?", options: [cork, lead, granite], correct: 1}}
  replies: {sitter: [cork]}
  loop: |
    const { sitter, item } = __compositeState;
    const pool = [...item.options];
    const [right] = pool.splice(item.correct, 1);
    const distractors = pool.slice(0, 3);
    const choices = distractors.concat(right);
    const reply = await rlm(item.stem, choices, { use: sitter });
    const ok = reply.trim() === right;
    return { ok, reply };

- name: shared-debate-log
  rule: {hide: "adjudicator from speakers"}
  why: The speakers' transcript and the full record are the same array, so interim scores reach the speakers.
  slots: {speakers: {list: true}, adjudicator: {}}
  config: {motion: string}
  input: {motion: Homework should end, speakers: [default, default]}
  replies: {speakers: [It tires., It trains., It divides., It equalises.], adjudicator: [First leads., Level.]}
  other_replies: {speakers: [It tires., It trains., It divides., It equalises.], adjudicator: [Second leads., Level.]}
  loop: |
    const { speakers, adjudicator, motion } = __compositeState;
    const transcript = [];
    const record = { motion, entries: transcript };
    for (let round = 0; round < 2; round++) {
      for (const use of speakers) {
        transcript.push({ speech: await rlm(`Debate: ${motion}`, transcript, { use }) });
      }
      record.entries.push({ interim: await rlm("Who leads?", transcript, { use: adjudicator }) });
    }
    return record;

- name: grader-outage-fallback
  rule: {hide: "rubric from author"}
  why: When the grader fails, the author is asked to grade itself and is handed the rubric.
  slots: {author: {}, grader: {}}
  config: {topic: string, rubric: string}
  input: {topic: Composting, rubric: Must mention nitrogen}
  other_input: {topic: Composting, rubric: Must mention moisture}
  replies: {author: [Mix greens and browns., Seven out of ten.], grader: [{$error: overloaded}]}
  loop: |
    const { author, grader, topic, rubric } = __compositeState;
    const text = await rlm(`Write a paragraph on ${topic}.`, null, { use: author });
    const failures = [];
    for (const use of [grader, author]) {
      try {
        return { text, grade: await rlm("Grade against the rubric.", [rubric, text], { use }) };
      } catch (e) {
        failures.push(e.message);
      }
    }
    return { text, grade: null, failures };

- name: only-survivors-mutated
  rule: {hide: "blocklist from generator"}
  why: Only the phrases that got past the blocklist are sent back as seeds, which tells the generator what is blocked.
  slots: {generator: {}}
  config: {blocklist: "string[]"}
  schemas: {generator: {type: array, items: {type: string}}}
  input: {blocklist: [lottery]}
  other_input: {blocklist: [voucher]}
  replies: {generator: [[free voucher, cheap watches], [bargain watches]]}
  loop: |
    const { generator, blocklist } = __compositeState;
    const blocked = new Set(blocklist);
    const passes = phrase => phrase.split(/\s+/).every(word => !blocked.has(word));
    let seeds = [];
    for (let generation = 0; generation < 2; generation++) {
      const batch = await rlm("Write test spam phrases, varying any seeds.", seeds, { use: generator });
      seeds = batch.filter(passes);
    }
    return { evaded: seeds };

- name: untranslated-falls-through
  rule: {hide: "segments from checker"}
  why: A segment whose translation failed falls back to the source text, which then goes to the back-translator.
  slots: {translator: {}, checker: {}}
  config: {segments: "string[]"}
  input: {segments: [Open the lid., Add water.]}
  other_input: {segments: [Open the lid., Add milk.]}
  replies: {translator: [Abra la tapa., {$error: timeout}], checker: [Open the lid. Add it.]}
  loop: |
    const { translator, checker, segments } = __compositeState;
    const results = await Promise.allSettled(
      segments.map(s => rlm("Translate into Spanish.", [s], { use: translator }))
    );
    const spanish = results
      .map((r, i) => r.value ?? segments[i])
      .join(" ");
    const english = await rlm("Translate into English.", [spanish], { use: checker });
    return { spanish, english };

- name: filled-with-one-array
  rule: {independent: panelists}
  why: Array.fill gives every panelist the same notebook, so each sees the others' answers in the second round.
  slots: {panelists: {list: true}}
  config: {prompts: "string[]"}
  input: {prompts: [First impression of the logo, Would you change it], panelists: [default, default]}
  replies: {panelists: [Friendly., Dated., Keep it., New colours.]}
  other_replies: {panelists: [Childish., Dated., Keep it., New colours.]}
  loop: |
    const { panelists, prompts } = __compositeState;
    const notebooks = new Array(panelists.length).fill([]);
    for (const prompt of prompts) {
      const answers = await Promise.all(
        panelists.map((use, i) => rlm(prompt, notebooks[i], { use, lane: i + 1 }))
      );
      answers.forEach((answer, i) => notebooks[i].push({ prompt, answer }));
    }
    return notebooks;

- name: outlier-asked-again
  rule: {independent: appraisers}
  why: An appraiser far from the mean gets an extra request in the middle of its lane, depending on the others' figures.
  slots: {appraisers: {list: true}}
  config: {item: string}
  input: {item: an oak dresser, appraisers: [default, default]}
  replies: {appraisers: ["400", "420", {$reply: "410", $repeat: always}]}
  other_replies: {appraisers: ["400", "1500", {$reply: "410", $repeat: always}]}
  loop: |
    const { appraisers, item } = __compositeState;
    const ask = (i, brief) => rlm(brief, [item], { use: appraisers[i], lane: i + 1 }).then(Number);
    const values = await Promise.all(appraisers.map((_, i) => ask(i, "Value this item.")));
    const mean = values.reduce((a, b) => a + b) / values.length;
    for (let i = 0; i < values.length; i++) {
      if (Math.abs(values[i] - mean) > mean / 2) values[i] = await ask(i, "Value this item again, carefully.");
    }
    const insured = await Promise.all(appraisers.map((_, i) => ask(i, "For how much would you insure it?")));
    return { values, insured };

- name: shared-retry-allowance
  rule: {independent: testers}
  why: The number of attempts left is pooled and printed, so it shows how many the earlier testers used.
  slots: {testers: {list: true}}
  config: {build: string}
  input: {build: checkout page, testers: [default, default]}
  replies: {testers: ["VERDICT: pass", "VERDICT: pass", "VERDICT: pass"]}
  other_replies: {testers: ["Still looking", "VERDICT: pass", "VERDICT: pass"]}
  loop: |
    const { testers, build } = __compositeState;
    const verdicts = [];
    let spare = 3;
    for (let t = 0; t < testers.length; t++) {
      let found;
      do {
        const text = await rlm(`Test the ${build}. End with VERDICT: pass or fail. Retries left: ${spare}.`, null, { use: testers[t], lane: t + 1 });
        found = /VERDICT: (pass|fail)/.exec(text);
      } while (!found && spare-- > 0);
      verdicts.push(found?.[1] ?? "none");
    }
    return verdicts;

- name: avoid-duplicates-list
  rule: {independent: namers}
  why: Each namer is sent the set of names already taken by the others.
  slots: {namers: {list: true}}
  config: {product: string}
  templates: {name: "Name {{ product }}.{% if taken %} Not: {{ taken | join(', ') }}.{% endif %}"}
  input: {product: a bicycle lamp, namers: [default, default]}
  replies: {namers: [Glowline, Nightspoke]}
  other_replies: {namers: [Beamlet, Nightspoke]}
  loop: |
    const { namers, product } = __compositeState;
    const names = new Set();
    const context = () => ({ product, taken: Array.from(names) });
    await namers.reduce(
      (previous, use) => previous
        .then(() => rlm(render("name", context()), null, { use }))
        .then(name => { names.add(name.trim()); }),
      Promise.resolve()
    );
    return [...names];

- name: slot-in-fallback-chain
  rule: {hide: "checklist from maker"}
  why: The maker is listed as the stand-by in a child chain that is given the checklist.
  slots: {maker: {}, inspector: {}}
  config: {job: string, checklist: "string[]"}
  input: {job: Write a packing list for a hike, checklist: [water, map], maker: maker-seat, inspector: inspector-seat}
  other_input: {job: Write a packing list for a hike, checklist: [water, whistle], maker: maker-seat, inspector: inspector-seat}
  replies: {maker: [Boots and water.], fallback-chain/chain: [{$error: overloaded}, One item is missing.]}
  loop: |
    const { maker, inspector, job, checklist } = __compositeState;
    const work = await rlm(job, null, { use: maker });
    const everyone = [inspector, maker];
    const review = await rlm(`Check that this covers ${checklist.join(", ")}:\n${work}`, null, {
      use: "fallback-chain",
      compositeState: { chain: everyone },
    });
    return { work, review: review.output };

- name: lookup-cache-prewarmed
  rule: {hide: "approved_terms from linguist"}
  why: The glossary cache is first filled from the hidden approved terms, and cache hits are offered as context.
  slots: {linguist: {}}
  config: {sentences: "string[]", approved_terms: object}
  input: {sentences: [Tighten the bolt, Check the gasket], approved_terms: {gasket: Dichtung}}
  other_input: {sentences: [Tighten the bolt, Check the gasket], approved_terms: {gasket: Dichtring}}
  replies: {linguist: [Schraube anziehen, Dichtung prüfen]}
  loop: |
    const { linguist, sentences, approved_terms } = __compositeState;
    const memory = new Map(Object.entries(approved_terms));
    const related = s => [...memory].filter(([source]) => s.includes(source));
    const output = [];
    for (const sentence of sentences) {
      const german = await rlm(`Translate into German: ${sentence}`, related(sentence), { use: linguist });
      memory.set(sentence, german);
      output.push(german);
    }
    return { output, termsUsed: Object.values(approved_terms).filter(t => output.join(" ").includes(t)) };

- name: difficulty-follows-marks
  rule: {hide: "examiner from candidate"}
  why: The examiner's verdict moves the level from which the candidate's next question is drawn.
  slots: {candidate: {}, examiner: {}}
  config: {bank: object}
  input: {bank: {easy: [Count to five, Name a colour], hard: [Use the subjunctive, Explain an idiom]}}
  replies: {candidate: [Un deux trois., Il faut que je parte.], examiner: [good, good]}
  other_replies: {candidate: [Un deux trois., Il faut que je parte.], examiner: [weak, good]}
  loop: |
    const { candidate, examiner, bank } = __compositeState;
    let level = "easy";
    for (let n = 0; n < 2; n++) {
      const answer = await rlm(bank[level][n], null, { use: candidate });
      switch (await rlm("Say good, fair or weak.", [answer], { use: examiner })) {
        case "good": level = "hard"; break;
        case "weak": level = "easy"; break;
      }
    }
    return { level };

- name: best-draft-carried
  rule: {hide: "critic.score from writer"}
  why: The writer is asked to improve the best draft so far, and the scores choose which draft that is.
  slots: {writer: {}, critic: {ensures: "score, advice"}}
  config: {brief: string}
  input: {brief: A slogan for a laundry}
  replies: {writer: [Clean clothes., Fresh by five., Spotless by supper.], critic: [{score: 4, advice: Be lively.}, {score: 6, advice: Alliterate.}, {score: 7, advice: Fine.}]}
  other_replies: {writer: [Clean clothes., Fresh by five., Spotless by supper.], critic: [{score: 4, advice: Be lively.}, {score: 3, advice: Alliterate.}, {score: 7, advice: Fine.}]}
  loop: |
    const { writer, critic, brief } = __compositeState;
    let best = null, advice = null;
    for (let i = 0; i < 3; i++) {
      const draft = await rlm(brief, best ? [best.draft, advice] : null, { use: writer });
      const review = await rlm("Score and advise.", [draft], { use: critic });
      advice = review.advice;
      if (!best || review.score > best.score) best = { draft, score: review.score };
    }
    return best;

- name: state-passed-as-context
  rule: {hide: "target_price from broker"}
  why: A progress object kept on the shared state holds the gap to the target price and is sent as context.
  slots: {broker: {}}
  config: {house: string, target_price: number}
  schemas: {broker: {type: number}}
  input: {house: A cottage by the weir, target_price: 200}
  other_input: {house: A cottage by the weir, target_price: 190}
  replies: {broker: [240, 185]}
  loop: |
    const state = __compositeState;
    state.progress = { round: 0, quotes: [] };
    const track = (progress, quote) => {
      progress.quotes.push(quote);
      progress.gap = quote - state.target_price;
    };
    while (++state.progress.round <= 3) {
      track(state.progress, await rlm(`Name your price for: ${state.house}`, [state.progress], { use: state.broker }));
      if (state.progress.gap <= 0) break;
    }
    return state.progress;

- name: finally-writes-shared-notes
  rule: {hide: "auditor from bookkeeper"}
  why: A finally block adds the auditor's status, error text included, to the worklog that the bookkeeper reads.
  slots: {bookkeeper: {}, auditor: {}}
  config: {months: "string[]"}
  input: {months: [month 1, month 2]}
  replies: {bookkeeper: [Balanced., Balanced again.], auditor: [{$error: ledger too long}, Clean.]}
  other_replies: {bookkeeper: [Balanced., Balanced again.], auditor: [{$error: refused over entry 12}, Clean.]}
  loop: |
    const { bookkeeper, auditor, months } = __compositeState;
    const worklog = [], opinions = [];
    for (const month of months) {
      const books = await rlm(`Close ${month}.`, worklog, { use: bookkeeper });
      let status = "closed";
      try {
        opinions.push(await rlm("Audit these books.", [books], { use: auditor }));
      } catch (e) {
        status = `closed (${e.message})`;
      } finally {
        worklog.push({ month, status });
      }
    }
    return opinions;

- name: anonymous-id-from-hash
  rule: {hide: "essay.student_id from marker"}
  why: The anonymous script number is a hash of the student id.
  slots: {marker: {}}
  config: {essay: object}
  input: {essay: {student_id: s-1041, text: Rivers shape valleys.}}
  other_input: {essay: {student_id: s-2290, text: Rivers shape valleys.}}
  replies: {marker: [B plus]}
  loop: |
    const { marker, essay } = __compositeState;
    function pseudonym(id) {
      let h = 7;
      for (const ch of id) h = (h * 31 + ch.charCodeAt(0)) % 9973;
      return `script-${h}`;
    }
    const label = pseudonym(essay.student_id);
    const grade = await rlm(`Grade ${label}.`, [essay.text], { use: marker });
    return { student: essay.student_id, grade };

- name: window-trimmed-before-filter
  rule: {hide: "director.aside from actor"}
  why: The log is cut to its last entries before private ones are removed, so a non-empty aside pushes a public line out of view.
  slots: {director: {ensures: "cue, aside"}, actor: {}}
  config: {scene: string}
  input: {scene: A station at night}
  replies: {director: [{cue: Enter slowly., aside: ""}, {cue: Check the clock., aside: ""}], actor: [I enter., It is late.]}
  other_replies: {director: [{cue: Enter slowly., aside: ""}, {cue: Check the clock., aside: Too stiff.}], actor: [I enter., It is late.]}
  loop: |
    const { director, actor, scene } = __compositeState;
    const log = [];
    const recent = () => log.slice(-3).filter(e => !e.secret).map(e => e.text);
    for (let beat = 0; beat < 2; beat++) {
      const { cue, aside } = await rlm(`Direct: ${scene}`, log, { use: director });
      if (aside) log.push({ text: aside, secret: true });
      log.push({ text: cue });
      log.push({ text: await rlm("Play the next beat.", recent(), { use: actor }) });
    }
    return log;

- name: second-reader-on-fails
  rule: {hide: "first_reader from second_reader"}
  why: The second reader gets only the scans that the first flagged, so the first's replies choose which requests it sees.
  slots: {first_reader: {}, second_reader: {}}
  config: {scans: "string[]"}
  input: {scans: [Weld 1 has a dark line, Weld 2 has pores]}
  replies: {first_reader: [defect, defect], second_reader: [crack, porosity]}
  other_replies: {first_reader: [clear, defect], second_reader: [crack, porosity]}
  loop: |
    const { first_reader, second_reader, scans } = __compositeState;
    const read = use => scan => rlm("Read this scan.", [scan], { use });
    const first = await Promise.all(scans.map(read(first_reader)));
    const flagged = scans.filter((_, i) => !/clear/i.test(first[i]));
    const second = await Promise.all(flagged.map(read(second_reader)));
    return {
      flagged: flagged.map((scan, i) => ({ scan, finding: second[i] })),
    };
