//! The parts that only the crate uses: tables of model data, and text for spreadsheets.

use std::path::Path;

use super::{Frame, TextTable, in_file};

fn table(text: &str) -> TextTable<'_> {
    TextTable::parse(text.as_bytes()).unwrap()
}

#[test]
fn only_the_columns_in_use_must_be_numbers() {
    let data = table("school,day,y,sd,note\nSt Mary,2020-01-31,28,15,3\nB,2020-02-01,8,NA,lost\n");
    assert_eq!(Vec::from_iter((0..5).map(|column| data.is_text(column))), [true, true, false, false, false]);
    assert_eq!(data.columns(&[2]).unwrap(), [[28.0, 8.0]]);
    let error =
        |column| data.columns(&[column]).map_err(in_file(Path::new("data.csv"))).unwrap_err().to_string();
    assert_eq!(error(3), "data.csv, line 3: column `sd` has a missing value");
    assert_eq!(error(4), "data.csv, line 3: column `note` has `lost`, which is not a number");
}

#[test]
fn a_row_of_totals_is_not_an_observation() {
    let error = table("site,y\nA,1\nB,2\nTotal,3\n")
        .columns(&[1])
        .map_err(in_file(Path::new("data.csv")))
        .unwrap_err()
        .to_string();
    assert!(error.starts_with("data.csv, line 4: this row sums up"), "{error}");
}

#[test]
fn a_matrix_may_have_a_header_and_row_labels() {
    for (text, names) in [
        ("1 0.5\n0.5 2\n", ["V1", "V2"]),
        (",a,b\na,1,0.5\nb,0.5,2\n", ["a", "b"]),
        (",0,1\n0,1,0.5\n1,0.5,2\n", ["0", "1"]),
        ("     [,1] [,2]\n[1,]  1.0  0.5\n[2,]  0.5  2.0\n", ["[,1]", "[,2]"]),
        ("\"V1\" \"V2\"\n\"1\" 1 0.5\n\"2\" 0.5 2\n", ["V1", "V2"]),
    ] {
        let matrix = table(text);
        assert_eq!(matrix.names(), names, "{text}");
        assert_eq!(matrix.columns(&[0, 1]).unwrap(), [[1.0, 0.5], [0.5, 2.0]], "{text}");
    }
}
