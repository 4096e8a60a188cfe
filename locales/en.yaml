# What askflow says by itself, and the words that it understands.
# An app overrides any entry in its own locales/en.yaml.
prompts:
  "yes": "yes"
  "no": "no"
  nothing_found: Nothing found.
  not_text: That must be plain text.
  not_name: That is not a name. Please give just the name.
  not_integer: That is not a whole number.
  not_number: That is not a number.
  not_boolean: Please answer yes or no.
  not_date: That is not a date such as 2030-01-31.
  not_time: That is not a time such as 14:30 or 2:30 pm.
  not_datetime: That is not a date and time such as 2030-01-31 14:30.
  not_email: That is not an email address.
  not_phone: That is not a phone number.
  not_url: That is not a web address starting with https://.
  not_uuid: That is not a UUID.
  not_option: "That is not one of: {detail}."
  not_choice: That is not one of the choices.
  not_valid: That answer is not allowed here.
  no_answer: An answer is needed.
  no_such_date: There is no such date.
  ambiguous_date: The day and the month could be either way round. Write it as 2030-01-31, or name the month.
  ambiguous_time: Is that am or pm?
  ambiguous_year: Which year is that? Say yes for the coming one.
  other_unit: Please give that in {detail}.
  several_values: That could mean more than one thing. Please give just one.
  time_skipped: That time does not exist on that day, because the clocks go forward.
  time_repeated: That time comes twice on that day, because the clocks go back. Please pick another.
  below_min: It must be at least {detail}.
  above_max: It must be at most {detail}.
  too_short: It must have at least {detail} characters.
  too_long: It must have at most {detail} characters.
  which_one: Which one do you mean?
  ask_for: "{what}?"
  read_as: That is {value}.
  confirm_values: Shall I use these? {values}
  list_cut: Only the first {shown} are shown; there are more.
  nothing_to_choose: There is nothing to choose from.
  pick_person: Which customer is this for?
  add_person: Add a new customer
  new_person: What is the new customer's name?
  required: "{what} is required."
  not_found: "{what} not found."
  several_found: More than one {what} matches that.
  taken: That {what} is already taken.
  precondition: That {what} is no longer available for this.
  changed: That {what} has changed in the meantime.
  over_cap: That is more than is left, which is {left}.
  other_owner: Those records belong to different customers.
  no_person: This needs a known customer.
  in_use: That {what} is still used by a {child}.
  bad_transition: That {what} cannot go from {from} to {to}.
  slot_taken: That time is no longer free.
  slot_closed: That time is outside the opening hours.
  slot_past: That time has passed.
  slot_far: That is too far ahead to book.
  failed: Sorry, that did not work.
  cancelled: Cancelled.
  expired: That question has expired.
  rejected: That was not approved.
  really_cancel: Do you really want to cancel?
  cannot_go_back: There is no earlier answer that can still be changed.
  cannot_change: That answer cannot be changed now.
  cannot_skip: This question cannot be skipped.
  change_which: Which answer would you like to change?
  help: You can say back, change, restart or cancel.
  help_skip: You can say skip, back, change, restart or cancel.
  back_to: Back to {flow}.
  menu: What would you like to do?
  menu_unsure: Did you mean one of these?
  ask_email: What is your email address?
  ask_phone: What is your phone number?
  code_message: Your code is {code}.
  ask_code: Please enter the code that was sent to {to}.
  wrong_code: That code is not right.
  code_failed: The code has expired, or was entered wrongly too often.
  not_verified: Your {what} is not verified.
  no_file: Please send a file.
  wrong_file: "That file must be one of: {detail}."
  handoff: A member of staff will take it from here.
  approval: Approval is needed.
words:
  "yes": yes, y, yeah, yea, yep, yup, ya, yah, aye, ok, okay, sure, correct, right, yes please
  "no": no, n, nope, nah, nay, naw, no thanks
  back: back, go back, previous, undo
  change: change, edit
  cancel: cancel, stop, quit, never mind, nevermind, abort
  restart: restart, start over, start again
  help: help, ?
  skip: skip
  months: january|jan, february|feb, march|mar, april|apr, may, june|jun, july|jul, august|aug, september|sep|sept, october|oct, november|nov, december|dec
  weekdays: Monday|mon, Tuesday|tue|tues, Wednesday|wed|weds, Thursday|thu|thur|thurs, Friday|fri, Saturday|sat, Sunday|sun
  ordinals: first, second, third, fourth, fifth, sixth, seventh, eighth, ninth, tenth, eleventh, twelfth, thirteenth, fourteenth, fifteenth, sixteenth, seventeenth, eighteenth, nineteenth, twentieth
  ordinal_endings: st, nd, rd, th
  last: last, final
  all: all, everything, both, all of them
  and: and, plus, also
  or: or
  negation: not, no, never, dont, doesnt, didnt, isnt, arent, wasnt, wont, cant, cannot, couldnt, wouldnt, neither, nor, except, without, none, but
  # Words that carry no meaning in a pick or a request.
  filler: a, an, the, i, id, im, ill, ive, me, my, we, wed, us, our, you, your, it, its, is, am, are, be, to, for, of, on, in, at, with, by, this, that, one, option, number, choice, please, pls, thanks, thank, want, wanna, would, like, take, go, have, get, do, can, could, will, lets, let, pick, choose, prefer, see, just, yes, ok, okay, um, uh, hmm, hi, hello, hey, think, maybe, need, some
  language: en
  common: what, whats, when, where, which, who, how, why, does, did, was, were, been, has, had, there, here, from, about, as, if, so, and, or, any, all, tell, know, should, could, may, might, they, them, their, he, she, his, her, also, then, than, up, out, now, much, many
  # Numbers. A word's place in `numbers`, `tens` and `scales` is its value.
  numbers: zero|nil|naught|nought, one, two, three, four, five, six, seven, eight, nine, ten, eleven, twelve, thirteen, fourteen, fifteen, sixteen, seventeen, eighteen, nineteen
  tens: twenty, thirty, forty|fourty, fifty, sixty, seventy, eighty, ninety
  tens_joiner: ""
  hundreds: ""
  scales: hundred|hundreds, thousand|thousands|grand, million|millions|mil|mn, billion|billions|bn, trillion
  lakhs: lakh|lakhs|lac|lacs, crore|crores|cr
  bare_scales: hundred, thousand
  dozen: dozen, dozens
  a: a, an
  minus: minus, negative
  point: point
  and_a_half: and a half, and half, and one half
  fractions: half, halves, third, thirds, quarter, quarters, fourth, fourths, fifth, fifths, sixths, sevenths, eighths, ninths, tenths, hundredths, over, sec, moment, couples, pairs
  pronoun_one: one
  pointing: that, this, which, no, any, every, another, other, new, good, last, next, first, second, same, different
  currency: $, €, £, ₹, ¥, dollar, dollars, buck, bucks, euro, euros, pound, pounds, quid, rupee, rupees, rs, usd, eur, gbp, inr
  cents: cent, cents, pence
  bounds: between, more than, less than, fewer than, at least, at most, later than, earlier than, before, after
  and_me: me and, me plus, myself and, myself plus, and me, and myself, plus me, plus myself, besides me, apart from me
  only_me: just me, only me, just myself, by myself, on my own
  denial: not, never, dont, doesnt, didnt, isnt, arent, wasnt, wont, cant, cannot, couldnt, wouldnt, aint, except, instead
  refusing: busy, unavailable, impossible, is out, is bad, is full, no good, not good, isnt good, not possible, not work, doesnt work, dont work, wont work, wont do, doesnt suit, cant make it, too early, too late, too soon
  any: any, anything, anytime, whenever, whatever, every, all
  excepting: but, bar, other than, apart from, besides
  clause_ends: but, so, and, or, then, because, though
  light_verbs: make, come, work, use, put, say, said, mean, meant
  # Dates and times.
  the: the
  of: of
  day: day
  day_article: ""
  thirtieth: thirtieth
  counted: floor, street, st, avenue, ave, one, option, choice, time, birthday, anniversary, class, grade, row, century
  today: today, tonight, this morning, this afternoon, this evening, right now
  tomorrow: tomorrow, tmrw, tmr, tomorow, tommorow, tommorrow
  yesterday: yesterday
  day_after_tomorrow: day after tomorrow
  day_before_yesterday: day before yesterday
  this: this, coming, this coming, upcoming, current, present
  next: next, following
  previous: last, previous, past
  spans: day|days, week|weeks, month|months, year|years, fortnight|fortnights
  within: in, within
  from: from, after
  now: now
  ago: ago
  later: later, time, hence
  at: at, around, about, by, until, till, say
  morning: morning, in the morning, this morning
  afternoon: afternoon, in the afternoon, this afternoon, evening, in the evening, this evening
  night: night, at night, in the night, tonight
  greeting: good
  noon: noon, midday
  midnight: midnight
  oclock: oclock, o clock, sharp, hrs
  half: half
  quarter: quarter
  hours: hour, hours, hr, hrs
  roughly: around, about, say
  minutes: minutes, minute, mins, min
  after: past, after
  before: to, before, till, til
  hour_plus: ""
  hour_minus: ""
  oh: oh
  zones: utc, gmt, bst, cet, cest, est, edt, cst, cdt, mst, mdt, pst, pdt, ist, aest, jst
  # Yes and no, inside a sentence.
  agreeing: 👍, 👌, absolutely, definitely, certainly, indeed, exactly, precisely, affirmative, positive, true, accurate, perfect, great, good, fine, alright, awesome, excellent, wonderful, fantastic, terrific, nice, cool, super, lovely, ideal, confirm, confirmed, agree, agreed, approve, approved, accept, works, work, suits, proceed, of course, go ahead, do it, please do, you bet, got it, thats it, that is it, that will do, thatll do, spot on, no problem, no worries, why not, uh huh, by all means, for sure, i do, i am, it is
  disagreeing: "👎, negatory, pass, false, wrong, incorrect, inaccurate, untrue, negative, disagree, decline, deny, mistaken, no way, dont think, it is not, i am not, i do not, it is false, it is wrong, it is incorrect"
  unsure: not sure, not actually sure, not quite sure, not too sure, no knowledge, no clue, dont remember, dont understand, do not have, dont have, unsure, not certain, uncertain, maybe, perhaps, possibly, dont know, do not know, dunno, no idea, idk, depends, not really sure, cant say, cant decide, dont mind, dont care
  hedging: wait, hold on, hang on, let me think, let me check, leave it, keep it, never mind, not yet, unless, only if, as long as, provided, one sec, one moment
  urging: go ahead, do it, proceed, please do
  if: if
  correcting: actually, instead, sorry, change, rather, wait, oops, on second thought, changed my mind, should be, make it, make that, i meant, switch
  changing: change, actually, instead, make it, make that, i meant
  but: but, except, however
  questioning: what, whats, when, where, wheres, which, who, how, why, can, could, do, does, did, is, are, will, would
  # Names.
  name_cues: name is, names, name, surname, surname is, name to, surname to, name of, name as, name was, call me, go by, called, named, under, this is, known as
  weak_name_cues: to, for, with, from, i am, im, its, it is, by
  name_words: name, names, surname, full, first, last, here, speaking, and
  name_particles: de, del, la, van, von, der, bin, al, da, di, le, du, dos, das, los, den, ten, ter, el
  also_names: will, may, an, do, my, mark, bill, sun, mon, day, young, long, good, wait, bucks, grant, so, he, you, son, child
  place_cues: in, at, near, on, from
  titles: dr, doctor, mr, mrs, ms, miss, prof
  titled: doctor, practitioner, clinician
  ordinary: calling, por, favor, resend, amount, list, name, names, surname, full, first, last, call, called, named, under, send, sent, sending, transfer, transferred, pay, paid, payment, money, account, accounts, checking, savings, bank, card, loan, share, location, book, booked, booking, reserve, reservation, table, appointment, order, cancel, reschedule, move, moved, made, help, people, person, party, room, time, night, morning, evening, afternoon, ago, back, again, because, before, after, over, into, him, hers, mine, myself, friend, wife, husband, mother, father, check, find, show, look, looking, give, got, going, able, being, having, thats, theres, hes, shes, were, youre, instead, only, still, too, very, really, well, new, old, other, same, next, each, every, something, anything, someone, number, phone, email, address, details, speaking, spelled, spelt, update, set, add, open, close, yet, already, while, since, until, these, those, own, must, am, pm, last, minutes, hours, bill, balance, seat, seats, tickets, ticket, available, son, daughter, kid, child, baby, partner, brother, sister, mum, mom, dad, colleague, boss
