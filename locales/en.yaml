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
  "yes": yes, y, yeah, yep, yup, ok, okay, sure, correct, right
  "no": no, n, nope, nah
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
