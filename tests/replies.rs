//! Replies whose first number, date or "yes" is not what they mean, and corrections in people's own words.

mod common;

use common::Sandbox;
use serde_json::{Value, json};

/// The locale, the kind, a reply and its value. It is Monday 7 January 2030, and `-` asks again.
const READINGS: &str = "
en boolean | ok wait | -
en boolean | fine, leave it | -
en boolean | right, let me think | -
en boolean | yes if it's free | -
en boolean | no, go ahead | -
en boolean | no, don't do it | false
en boolean | yes, go ahead | true
es boolean | no hay problema | true
en date | any day but Tuesday | -
en date | tomorrow doesn't work | -
en date | Friday is out | -
en date | I'm busy tomorrow, so Friday | 2030-01-11
en date | not today but Friday | 2030-01-11
en date | first Monday of February | -
en date | a Friday in March | -
en date | the Monday after next | -
en date | Friday week | -
en date | Friday, March 8th | 2030-03-08
es date | mañana no puedo | -
es date | cualquier día menos el lunes | -
en time | anything but 9am | -
en time | 5pm EST | -
en datetime | tonight at 1am | 2030-01-08T01:00:00Z
en integer | half a dozen | 6
en integer | 2 adults and 2 kids | -
en integer | me plus 3 | -
en integer | one sec | -
es integer | yo y dos más | -
es integer | un momento | -
en phone | +44 (0)20 7946 0958 | +442079460958
en phone | 2030-01-07 | -
en email | ana silva@example.com | -
en email | it's ana@example.com | ana@example.com
en person_name | my name is Maria dos Santos | Maria dos Santos
en person_name | I'm José de la Cruz | José de la Cruz
en person_name | it's for my son Tom | Tom
en person_name | my daughter | -
es person_name | para mi hijo | -";

#[test]
fn a_reply_gives_what_it_means_or_nothing() {
    let (sandbox, rows) = (Sandbox::on_sqlite(), READINGS.lines().skip(1));
    let request = |row: &str| {
        let (asked, text) = (row[3..].split(" | ").next(), row.split(" | ").nth(1));
        format!("{}\n", json!({"locale": &row[..2], "kind": asked, "text": text, "now": "2030-01-07T09:00:00Z"}))
    };
    sandbox.write("in", rows.clone().map(request).collect::<String>());
    let shown = |read: &Value| read["value"].to_string().replace('"', "").replace("null", "-");
    let read: Vec<_> = sandbox.sh("askflow understand < in").exits(0).lines().iter().map(shown).collect();
    assert_eq!(read.len(), rows.clone().count());
    let wrong: Vec<_> = rows.zip(read).filter(|(row, read)| !row.ends_with(&format!("| {read}"))).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// The last question, after these replies to the clinic's booking.
fn asked_after(replies: &str) -> Value {
    let said: String = replies.split('|').map(|reply| format!(" --say '{reply}'")).collect();
    let ran = Sandbox::new()
        .with_example("clinic")
        .sh(&format!("askflow --json --now 2030-01-07T08:00:00Z run clinic book{said}"));
    ran.exits(3).events("ask").pop().expect("a question")["field"].clone()
}

#[test]
fn a_correction_needs_no_special_word() {
    for (replies, field) in [
        ("Ana|rao|friday|10am|change the day", "date"),
        ("Ana|rao|I want to go back", "doctor"),
        ("Ana|rao|cancel that please", "cancel"),
        ("Ana|rao|friday|actually I need another doctor", "doctor"),
        ("Ana|rao|any day but Tuesday", "date"),
    ] {
        assert_eq!(asked_after(replies), field, "{replies}");
    }
}

#[test]
#[ignore = "needs ../shared"]
fn a_diner_books_in_their_own_words_and_corrects_them() {
    let sandbox = Sandbox::new();
    sandbox.copy(common::shared("corpus/apps/restaurant-pro"), "app");
    let replies = [
        "a table for 4 tomorrow at 7",
        "Al",
        "yes",
        "actually make it 6 people",
        "6",
        "show me the menu",
        "yes",
        "no, 8pm",
        "yes",
    ];
    let said: String = replies.iter().map(|reply| format!(" --say '{reply}'")).collect();
    let ran =
        sandbox.sh(&format!("askflow --now 2030-01-07T08:00:00Z chat app --as al{said}")).exits(0).says("Back to");
    let booked = sandbox.records("app", "reservation")[0].to_string();
    assert!([":6,", "2030-01-08", "20:00"].iter().all(|part| booked.contains(part)), "{booked} after {ran:?}");
}

#[test]
#[ignore = "downloads a model"]
fn an_embedder_routes_and_searches_by_meaning() {
    let sandbox = Sandbox::new().with_example("clinic");
    let with_model =
        "export ASKFLOW_EMBEDDER=sentence-transformers/all-MiniLM-L6-v2; askflow chat clinic --as ana --say";
    let (message, reply) = ("'I feel sick and want a physician'", "these?\n  1. Book an appointment");
    sandbox.sh(&format!("askflow chat clinic --as ana --say {message}")).never_says(reply);
    sandbox.sh(&format!("{with_model} {message}")).says(reply);
    sandbox.sh(&format!("{with_model} 'is there somewhere to park my car?'")).says("free parking");
}
