//! Files as people save them, in and out.

mod common;

use common::Sandbox;
use serde_json::{Value, json};

const APP: &str = "
--- entities/item.yaml
fields:
  - {name: sku, type: string, required: true, unique: true, import_synonyms: [article]}
  - {name: price, type: float}
  - {name: added, type: date}
  - {name: note, type: text}
--- workflows/f.yaml
steps: [{id: a, type: complete}]";

fn imported(name: &str, content: impl AsRef<[u8]>) -> (common::Ran, Vec<Value>) {
    let sandbox = Sandbox::new().with_app(APP);
    sandbox.write(name, content);
    let ran = sandbox.run(&["data", "import", "app", "item", name]);
    let fields = |record: &Value| json!([record["sku"], record["price"], record["added"], record["note"]]);
    (ran, sandbox.records("app", "item").iter().map(fields).collect())
}

#[test]
fn every_way_of_saving_a_sheet_gives_the_same_records() {
    let clean = "sku,price,added,note\n007,1250.5,2030-01-31,café\n008,3,2030-02-01,\n";
    let files: [(&str, Vec<u8>); 8] = [
        ("a.csv", clean.into()),
        ("a.csv", format!("\u{feff}{}", clean.replace('\n', "\r\n")).into()),
        ("a.csv", format!("\u{feff}{}", clean.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("a.csv", "Stock;;;\n;;;\nARTICLE; Price ;Added;NOTE\n007;1.250,50;31.01.2030;café\n;;;\n008;3,00;01.02.2030;\n".into()),
        ("a.csv", "sku,price,added,note\n007,\"1,250.50\",1/31/2030,café\n\n008,3,2/1/2030,".into()),
        ("a.csv", "sep=|\nsku|price|added|note\n007|1250.5|31 Jan 2030|café\n008|3|Feb 1, 2030|\n".into()),

        ("a.jsonl", "{\"sku\":\"007\",\"price\":1250.5,\"added\":\"2030-01-31\",\"note\":\"café\"}\n\n{\"sku\":\"008\",\"price\":3,\"added\":\"2030-02-01\"}".into()),
        ("a.xlsx", std::fs::read(common::repo("tests/fixtures/items.xlsx")).unwrap()),
    ];
    for (name, content) in files {
        let (ran, records) = imported(name, &content);
        let meant = [json!(["007", 1250.5, "2030-01-31", "café"]), json!(["008", 3, "2030-02-01", null])];
        assert_eq!(records, meant, "{ran:?} on {}", String::from_utf8_lossy(&content));
    }
}

#[test]
fn one_bad_row_imports_nothing_and_each_is_named() {
    let (ran, records) = imported("a.csv", "sku,price\na,1\nb,lots\na,2\n,3\n");
    ran.exits(2).says("row 3").says("price").says("row 4").says("row 5");
    assert!(records.is_empty());
}

#[test]
fn what_cannot_be_known_is_not_guessed() {
    imported("a.csv", "sku,price,note\na,1,x\nTotal,1,\n").0.exits(2).says("row 3: `Total`");
    imported("a.csv", b"sku,note\na,caf\xe9\n").0.exits(2).says("UTF-8");
    imported("a.csv", "sku,added\na,01/02/2030\n").0.exits(2).says("--dates");
    imported("a.csv", "sku,colour\na,red\n").0.exits(2).says("colour");
}

#[test]
fn an_export_holds_no_formula_and_imports_again_without_loss() {
    let notes = ["=SUM(1)", "+1", "-x", "@a", "'quoted", "'=both", "two\nlines, \"said\"", " padded ", "\tTab"];
    let lines = notes
        .iter()
        .enumerate()
        .map(|(n, note)| format!("{}\n", json!({"sku": format!("0{n}"), "price": -1.125, "note": note})));
    let (first, second) = (Sandbox::new().with_app(APP), Sandbox::new().with_app(APP));
    first.write("a.jsonl", lines.collect::<String>());
    first.sh("askflow data import app item a.jsonl && askflow data export app item out.csv").exits(0);
    for row in csv::Reader::from_path(first.path("out.csv")).unwrap().records() {
        assert!(row.unwrap().iter().all(|cell| cell == "-1.125" || !cell.starts_with(['=', '+', '-', '@', '\t'])));
    }
    second.sh(&format!("askflow data import app item {:?}", first.path("out.csv"))).exits(0);
    let [before, after] = [first, second].map(|sandbox| sandbox.records("app", "item"));
    assert_eq!(before.iter().map(|record| &record["note"]).collect::<Vec<_>>(), notes);
    assert_eq!(before, after);
}

#[test]
fn a_stray_quote_swallows_no_rows() {
    for rows in ["a,\"open\nb,x\nc,y\n", "a,\"12 inch\nb,x\nc,\"y\"\nd,z\n"] {
        imported("a.csv", format!("sku,note\n{rows}")).0.exits(2).says("row 2: a quote");
    }
    assert_eq!(imported("a.csv", "sku,note\na,12\" nail\nb,\"two\r\nlines\"").1.len(), 2);
}

#[test]
fn a_row_has_its_editors_number_with_any_line_ending() {
    for ending in ["\n", "\r\n", "\r"] {
        imported("a.csv", "sku,price\na,1\n\n\nb,x".replace('\n', ending)).0.exits(2).says("row 5");
    }
}

#[test]
fn a_workbook_gives_its_visible_sheet_and_no_formula_without_a_value() {
    let workbook =
        |name: &str| imported("a.xlsx", std::fs::read(common::repo(&format!("tests/fixtures/{name}.xlsx"))).unwrap());
    assert_eq!(workbook("hidden-sheet").1, [json!(["shown", 2, null, null])]);
    workbook("two-sheets").0.exits(2).says("both fit");
    workbook("unsaved-formula").0.exits(2).says("row 2: a formula");
}

#[test]
fn a_paid_amount_that_the_next_payment_would_replace_is_refused() {
    let sandbox = Sandbox::new().with_example("invoicing");
    sandbox.write("a.csv", "email,due,amount,paid\nana@example.com,2099-02-01,100,40\n");
    sandbox.sh("askflow data import invoicing invoice a.csv").exits(2).says("`payment` records");
}
