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
en person_name | Anh To | Anh To
en person_name | Thu Do | Thu Do
en person_name | Hi Ana | Ana
en person_name | one moment | -
en money | 1.2 crore | 12000000
en money | 95 lakh | 9500000
en integer | just me | 1
en integer | 3 besides me | -
en boolean | I don't mind | -
en date | a week on Thursday | -
en date | next week on Thursday | 2030-01-17
en datetime | in 2 hours | 2030-01-07T11:00:00Z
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
    let said = say_each(replies.split('|'));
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
        ("Ana|rao|actually cancel that", "cancel"),
        ("Ana|rao|friday at 2pm|yes", "reason"),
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
    let said = say_each(replies.iter());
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

#[test]
fn a_reply_that_would_lose_part_of_its_meaning_is_asked_about() {
    for (ask, replies, ending) in [
        ("field: at, input_type: time", "7|pm", "Got 19:00"),
        ("field: duration_days, input_type: integer", "2 weeks|14 days", "Got 14"),
        ("field: paid, input_type: date", "Jan 4|Jan 4 2030", "Got 2030-01-04"),
        ("field: paid, input_type: date", "Jan 4|yes", "Got 2031-01-04"),
        ("field: cup, choices: [Tea, Green Tea, Iced Latte]", "iced tea|tea", "Got Tea"),
        ("field: food, multiple: true, choices: [Coke, Ham pizza, Veg pizza]", "3 cokes|pizza|ham", "Got Ham pizza"),
    ] {
        let (sandbox, field) = (Sandbox::new(), ask[7..].split(',').next().unwrap());
        sandbox.write("f.yaml", format!("steps: [{{id: a, type: ask, message: Q, {ask}}}, {{id: b, type: complete, message: 'Got {{{{ {field} }}}}'}}]"));
        let said = say_each(replies.split('|'));
        sandbox
            .sh(&format!("askflow --now 2030-01-07T09:00:00Z run f.yaml{said}"))
            .exits(0)
            .says(ending)
            .never_says("Not used");
    }
}

#[test]
#[ignore = "needs ../shared"]
fn a_patient_changes_the_doctor_asks_something_else_and_comes_back() {
    let sandbox = Sandbox::new();
    sandbox.copy(common::shared("corpus/apps/clinic-pro"), "app");
    sandbox.write("doctors.csv", "name\nDr Rao\nDr Lee\n");
    let slot = |doctor: &str, hour: u8| format!("{doctor},2030-01-09 {hour}:00,2030-01-09 {hour}:30,open\n");
    sandbox.write(
        "slots.csv",
        format!(
            "practitioner_name,start_at,end_at,status\n{}{}{}",
            slot("Dr Rao", 10),
            slot("Dr Lee", 11),
            slot("Dr Lee", 15)
        ),
    );
    sandbox
        .sh("askflow data import app practitioner doctors.csv && askflow data import app appointment_slot slots.csv")
        .exits(0);
    let replies = "could you book me in with a doctor|this is Ana Silva|rao|actually, change the doctor|lee|show my appointments|wednesday at 3|A cough";
    let said = say_each(replies.split('|'));
    sandbox.sh(&format!("askflow --now 2030-01-07T08:00:00Z chat app --as ana{said}")).exits(0).says("Back to");
    let booked = sandbox.records("app", "appointment")[0].to_string();
    assert!(["\"Ana Silva", "Dr Lee", "15:00"].iter().all(|part| booked.contains(part)), "{booked}");
}

fn say_each(replies: impl Iterator<Item = impl std::fmt::Display>) -> String {
    replies.map(|reply| format!(" --say '{reply}'")).collect()
}
