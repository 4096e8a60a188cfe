//! Rows from CSV, JSON Lines, JSON, YAML and spreadsheet files, read as a stream where the format allows.

use std::io::{BufRead, BufReader, Cursor, Read, Seek};
use std::path::PathBuf;
use std::sync::Arc;

use calamine::{Data, Reader as _, SheetVisible};

use crate::source::{Reader, SourceFile, limits};
use crate::value::{Map, Plain, Text, Value};

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// How far down the header may be.
const TITLE_ROWS: usize = 30;

/// Where rows come from. It can be read more than once.
pub enum Sheet {
    File(PathBuf),
    InApp(Arc<SourceFile>),
    Rows(Vec<Map>),
}

/// A row: its number as an editor shows it, how many bytes have been read, and its cells by column heading.
pub struct Row<'a> {
    pub number: u64,
    pub bytes: u64,
    pub cells: &'a [(Text, Value)],
    /// The separator, where the cells are text that a spreadsheet wrote.
    pub delimiter: Option<u8>,
}

trait Stream: Read + Seek {}
impl<T: Read + Seek> Stream for T {}

/// `false` stops the reading.
type Visit<'v> = &'v mut dyn FnMut(Row) -> bool;

impl Sheet {
    fn open(&self) -> Result<Box<dyn Stream + '_>, String> {
        Ok(match self {
            Self::File(path) => Box::new(std::fs::File::open(path).map_err(|why| why.to_string())?),
            Self::InApp(file) => Box::new(Cursor::new(file.bytes())),
            Self::Rows(_) => Box::new(Cursor::new([])),
        })
    }

    fn text(&self) -> Result<impl BufRead + '_, String> {
        let decoded =
            encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(self.open()?);
        Ok(BufReader::with_capacity(1 << 16, decoded))
    }

    /// `is_heading` tells the header from a title above it.
    pub fn each(&self, is_heading: &dyn Fn(&str) -> bool, visit: Visit) -> Result<(), String> {
        let extension = match self {
            Self::File(path) => path.extension().unwrap_or_default().to_string_lossy().to_lowercase(),
            Self::InApp(file) => file.extension(),
            Self::Rows(rows) => return each_map(rows.iter(), visit),
        };
        match extension.as_str() {
            "jsonl" | "ndjson" => self.each_line(visit),
            "xlsx" | "xlsm" | "xls" | "ods" => self.each_in_workbook(is_heading, visit),
            "json" | "yaml" | "yml" => {
                let file = match self {
                    Self::File(path) => {
                        crate::source::folder::read_file(path, "rows.yaml".to_owned()).map_err(|why| why.to_string())?
                    }
                    Self::InApp(file) => file.clone(),
                    Self::Rows(_) => return Ok(()),
                };
                let Plain(whole) = Reader::new(&file)
                    .whole()
                    .map_err(|errors| errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("; "))?;
                let rows = whole
                    .get("records")
                    .unwrap_or(&whole)
                    .as_items()
                    .filter(|rows| rows.iter().all(|row| row.as_map().is_some()));
                each_map(
                    rows.or(whole.is_null().then_some(&[][..]))
                        .ok_or("expected a list of records, each a map of fields")?
                        .iter()
                        .filter_map(Value::as_map),
                    visit,
                )
            }
            _ => self.each_delimited(is_heading, visit),
        }
    }

    fn each_line(&self, visit: Visit) -> Result<(), String> {
        let (mut text, mut line, mut bytes) = (self.text()?, String::new(), 0);
        for number in 1.. {
            line.clear();
            let read = (&mut text)
                .take(limits::PAYLOAD_BYTES as u64)
                .read_line(&mut line)
                .map_err(|why| format!("row {number}: {why}"))?;
            bytes += read as u64;
            if line.trim().is_empty() {
                if read == 0 { break } else { continue }
            }
            let object = Value::parse_json(&line).map_err(|why| format!("row {number}: not a JSON object: {why}"))?;
            let object = object.as_map().ok_or_else(|| format!("row {number}: not a JSON object"))?;
            let cells = cells_of(object);
            if !visit(Row { number, bytes, cells: &cells, delimiter: None }) {
                break;
            }
        }
        Ok(())
    }

    fn records(&self, delimiter: u8) -> Result<csv::Reader<impl Read + '_>, String> {
        let text = super::quoting::Checked::new(self.text()?, delimiter);
        Ok(csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(text))
    }

    fn each_delimited(&self, is_heading: &dyn Fn(&str) -> bool, visit: Visit) -> Result<(), String> {
        let (mut best, mut fault) = ((0, b',', 0), None);
        for delimiter in DELIMITERS {
            let mut reader = self.records(delimiter)?;
            let records = reader
                .byte_records()
                .take(TITLE_ROWS)
                .map_while(|record| record.map_err(|why| fault = Some(why.to_string())).ok());
            for (place, record) in records.enumerate() {
                let known = record.iter().filter(|cell| is_heading(&String::from_utf8_lossy(cell))).count();
                best = if known > best.0 { (known, delimiter, place) } else { best };
            }
        }
        let (mut table, mut reader, mut record) = (
            Table::under(best.0, best.2).map_err(|missing| fault.unwrap_or(missing))?,
            self.records(best.1)?,
            csv::ByteRecord::new(),
        );
        while reader.read_byte_record(&mut record).map_err(|why| why.to_string())? {
            let breaks = record.as_slice().iter().filter(|byte| **byte == b'\n').count() as u64;
            let (number, bytes) = (reader.position().line().saturating_sub(1 + breaks), reader.position().byte());
            let text = |cell| {
                std::str::from_utf8(cell)
                    .map(Value::from)
                    .map_err(|_| format!("row {number}: the text is not UTF-8; save the file as \"CSV UTF-8\""))
            };
            if let Some(cells) = table.take(number, record.iter().map(text))?
                && !visit(Row { number, bytes, cells, delimiter: Some(best.1) })
            {
                break;
            }
        }
        Ok(())
    }

    /// Reads the visible sheet that has the most known headings.
    fn each_in_workbook(&self, is_heading: &dyn Fn(&str) -> bool, visit: Visit) -> Result<(), String> {
        let mut bytes = Vec::new();
        self.open()?.take(limits::BUNDLE_BYTES as u64).read_to_end(&mut bytes).map_err(|why| why.to_string())?;
        let mut workbook = calamine::open_workbook_auto_from_rs(Cursor::new(&bytes[..]))
            .map_err(|why| format!("not a workbook under {}: {why}", limits::size(limits::BUNDLE_BYTES)))?;
        let hidden: Vec<_> = workbook
            .sheets_metadata()
            .iter()
            .filter(|sheet| sheet.visible != SheetVisible::Visible)
            .map(|sheet| sheet.name.clone())
            .collect();
        let (sheets, known) =
            (workbook.worksheets(), |row: &[Data]| row.iter().filter(|cell| is_heading(&cell.to_string())).count());
        let mut headers: Vec<_> = sheets
            .iter()
            .filter(|(name, _)| !hidden.contains(name))
            .filter_map(|(name, range)| {
                let (place, row) = range.rows().take(TITLE_ROWS).enumerate().rev().max_by_key(|(_, row)| known(row))?;
                Some((known(row), place, name, range))
            })
            .collect();
        headers.sort_by_key(|(known, ..)| *known);
        let (known, place, name, range) = headers.pop().ok_or("the workbook is empty")?;
        if let Some((.., other, _)) = headers.pop().filter(|(as_many, ..)| *as_many == known && known > 0) {
            return Err(format!("the sheets `{other}` and `{name}` both fit; save each in a file of its own"));
        }
        let formulas = workbook.worksheet_formula(name).map_err(|why| why.to_string())?;
        let (top, left) = formulas.start().unwrap_or_default();
        let is_unknown = |cell: &(u32, u32)| range.get_value(*cell).is_none_or(|value| *value == Data::Empty);
        if let Some((row, _)) =
            formulas.used_cells().map(|(row, column, _)| (top + row as u32, left + column as u32)).find(is_unknown)
        {
            return Err(format!(
                "row {}: a formula has no saved value; open and save the file in a spreadsheet program",
                row + 1
            ));
        }
        let mut table = Table::under(known, place)?;
        for (number, row) in (u64::from(range.start().unwrap_or_default().0) + 1..).zip(range.rows()) {
            if let Some(cells) = table.take(number, row.iter().map(|cell| workbook_cell(cell, number)))?
                && !visit(Row { number, bytes: 0, cells, delimiter: None })
            {
                break;
            }
        }
        Ok(())
    }
}

fn cells_of(row: &Map) -> Vec<(Text, Value)> {
    row.iter().map(|(key, value)| (Text::from(key), value.clone())).collect()
}

fn each_map<'m>(rows: impl Iterator<Item = &'m Map>, visit: Visit) -> Result<(), String> {
    (1..).zip(rows).all(|(number, row)| visit(Row { number, bytes: 0, cells: &cells_of(row), delimiter: None }));
    Ok(())
}

fn workbook_cell(cell: &Data, row: u64) -> Result<Value, String> {
    Ok(match cell {
        Data::Empty => Value::Null,
        Data::Bool(value) => (*value).into(),
        Data::Int(value) => (*value).into(),
        // A spreadsheet shows 15 digits; the rest is the noise of binary fractions.
        Data::Float(value) => rust_decimal::Decimal::from_scientific(&format!("{value:.14e}"))
            .map_or_else(|_| value.to_string().into(), |number| number.normalize().into()),
        Data::DateTime(stamp) => match stamp.to_ymd_hms_milli() {
            (.., hour, minute, second, _) if stamp.as_f64() < 1.0 => {
                format!("{hour:02}:{minute:02}:{second:02}").into()
            }
            (year, month, day, hour, minute, second, _) => {
                format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}").into()
            }
        },
        Data::Error(error) => return Err(format!("row {row}: a cell holds the error {error}")),
        other => other.to_string().into(),
    })
}

/// Turns the lines of a grid into rows, under the header.
struct Table {
    /// How many lines are left above the header.
    above: usize,
    cells: Vec<(Text, Value)>,
}

impl Table {
    fn under(known_headings: usize, header: usize) -> Result<Self, String> {
        let missing = format!("none of the first {TITLE_ROWS} rows is a header that names a field of the entity");
        (known_headings > 0).then_some(Self { above: header + 1, cells: Vec::new() }).ok_or(missing)
    }

    /// `None` for a title, the header, or an empty row.
    fn take(
        &mut self,
        number: u64,
        line: impl Iterator<Item = Result<Value, String>>,
    ) -> Result<Option<&[(Text, Value)]>, String> {
        if let Some(above) = self.above.checked_sub(1) {
            self.above = above;
            self.cells = line
                .filter(|_| above == 0)
                .map(|heading| Ok((heading?.canonical().trim().into(), Value::Null)))
                .collect::<Result<_, String>>()?;
            return Ok(None);
        }
        let mut filled = 0;
        for (column, value) in line.enumerate() {
            let value = value?;
            match self.cells.get_mut(column) {
                Some((heading, cell)) if !heading.is_empty() || value.is_empty() => *cell = value,
                _ if value.is_empty() => {}
                _ => {
                    return Err(format!(
                        "row {number}: column {} has a value and no heading; is a separator unquoted?",
                        column + 1
                    ));
                }
            }
            filled = column + 1;
        }
        self.cells.iter_mut().skip(filled).for_each(|(_, cell)| *cell = Value::Null);
        let first = self.cells.iter().map(|(_, cell)| cell).find(|cell| !cell.is_empty());
        let label = first.and_then(Value::as_str).unwrap_or_default().trim().trim_end_matches(':');
        let has_gap = self.cells.iter().any(|(_, cell)| cell.is_empty());
        if has_gap
            && ["total", "totals", "grand total", "subtotal", "sum"]
                .iter()
                .any(|total| label.eq_ignore_ascii_case(total))
        {
            return Err(format!(
                "row {number}: `{label}` looks like a row of totals; remove it, or give the rows as JSON Lines"
            ));
        }
        Ok((first.is_some() && label != "```").then_some(&self.cells))
    }
}
