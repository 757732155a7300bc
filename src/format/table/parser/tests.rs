use proptest::collection::vec;
use proptest::prelude::{prop_assert, prop_assert_eq, proptest};

use super::*;

/// Rows as `round [participant] name=value...`, and problems as `line: text`.
#[derive(Debug, Default, PartialEq)]
struct ParsedRows {
    rows: Vec<String>,
    problems: Vec<String>,
}

impl Output for ParsedRows {
    fn row(&mut self, TableRow { round, participant, fields, .. }: TableRow) {
        let values = fields
            .iter()
            .filter_map(|field| Some(format!("{}={}", field.name.text, field.number?)));
        self.rows.push(
            [round.to_string()]
                .into_iter()
                .chain(participant.map(String::from))
                .chain(values)
                .collect::<Vec<_>>()
                .join(" "),
        );
    }

    fn skip(&mut self, line: u64, problem: &str) {
        self.problems.push(format!("{line}: {problem}"));
    }

    fn note(&mut self, line: u64, problem: &str) {
        self.skip(line, problem);
    }
}

fn read_in(text: &str, size: usize) -> ParsedRows {
    let (mut parser, mut seen) =
        (TableParser::new(ColumnNames::default(), None), ParsedRows::default());
    for chunk in text.as_bytes().chunks(size) {
        parser.feed(chunk, &mut seen);
    }
    parser.finish(&mut seen);
    parser.fault().inspect(|(line, problem)| seen.skip(*line, problem));
    seen
}

fn read(text: &str) -> ParsedRows {
    read_in(text, usize::MAX)
}

#[test]
fn a_spreadsheets_empty_columns_pass_and_endless_ones_are_refused() {
    let [sheet, endless] = [16_384, 100_000].map(|count| ",".repeat(count));
    let refusal = |line| vec![format!("{line}: it has over 100000 columns; write fewer")];
    let seen = read(&format!("round,a{sheet}\n1,2{endless}\n2,3{sheet}\n"));
    assert_eq!((seen.rows, seen.problems), (vec!["2 a=3".to_owned()], refusal(2)));
    assert_eq!(read(&format!("round,a{endless}\n1,2\n")).problems, refusal(1));
}

#[test]
fn files_as_people_save_them_give_the_same_rows() {
    for text in [
        "round,loss\n1,2.125\n2,0.5\n",
        "Round;loss\r\n1;2,125\r\n2;0,5\r\n",
        "STEP\tloss\n1\t2,125\n2\t0,5\n",
        "My run, by round\n\n,,\nepoch,loss,\n1,2.125,\n,,\n2,0.5\n",
        ",iteration,loss\n0,1.0,2.125\n1,2.0,5e-1\n",
        "sep=;\n\"round\"; \"loss\";note\n1; 2.125;\"two\nlines\"\n2; 0.5;x\n",
        "\"note\non two lines\",round,loss\nx,1,2.125\nx,2,0.5\n",
        "round,\"loss\n\"\n1/2,2.125\n2/2,0.5",
        "[{\"round\":1,\"a\":\"}\\\"{\",\"loss\":2.125},{\"round\":2,\"loss\":0.5}]",
        "[\n {\n  \"round\": 1,\n  \"loss\": 2.125\n },\n {\n  \"round\": 2,\n  \"loss\": 0.5\n }\n]\n",
        "round,loss\n1,\"2,125\"\n2,\"0,5\"\n",
        "# round,loss\n1,tensor(2.125)\n# resumed\nloss,round\n0.5,2\n",
        "{\"Round\": 1, \"loss\": 2.125, \"note\": \"x\"}\n\n{\"round\": \"2\", \"loss\": \"0.5\", \"a\": null}\n",
    ] {
        assert_eq!(
            read(text),
            ParsedRows { rows: vec!["1 loss=2.125".into(), "2 loss=0.5".into()], problems: vec![] },
            "{text}"
        );
    }
}

#[test]
fn joined_files_are_each_read_under_their_own_header() {
    for text in [
        "\u{feff}round,a,b\r\n1,2,3\r\n\u{feff}a,b,round\r\n5,6,4\r\n",
        "\u{feff}{\"round\":1,\"a\":2,\"b\":3}\n\u{feff}{\"round\":4,\"a\":5,\"b\":6}\n",
    ] {
        let rows = vec!["1 a=2 b=3".into(), "4 a=5 b=6".into()];
        assert_eq!(read(text), ParsedRows { rows, problems: vec![] }, "{text}");
    }
}

#[test]
fn keras_lightning_and_participants_are_understood() {
    assert_eq!(
        read("epoch,f1,val_loss\n0,\"\"\"[0.5, 1.0]\"\"\",NA\n").rows,
        ["0 f1/0=0.5 f1/1=1"]
    );
    assert_eq!(
        read("epoch,step,train,val\n0,49,nan,\n0,49,,0.25\n").rows,
        ["49 epoch=0 train=NaN", "49 epoch=0 val=0.25"]
    );
    assert_eq!(read("node,Client,round,a\nx,007,1,2\nx,,1,3\n").rows, ["1 007 a=2", "1 a=3"]);
    let json = "{\"step\": 1, \"node\": 12212030844469344206, \"a\": {\"b\": -Infinity}}\n";
    assert_eq!(read(json).rows, ["1 12212030844469344206 a/b=-inf"]);
}

#[test]
fn a_bad_row_is_named_and_loses_no_other() {
    for (row, cause) in [
        ("x,1", "`x` is not a whole number"),
        ("1.5,1", "`1.5` is not a whole number"),
        ("5,0,5", "3 cells, but the header has 2"),
        ("5", "1 cells"),
        ("5,\"1", "not closed"),
    ] {
        let seen = read(&format!("round,a\n1,1\n{row}\n2,2\n3,\"3\"\n"));
        assert_eq!(seen.rows, ["1 a=1", "2 a=2", "3 a=3"], "{row}");
        assert!(
            matches!(&seen.problems[..], [one] if one.starts_with("3: ") && one.contains(cause)),
            "{seen:?}"
        );
    }
}

#[test]
fn an_odd_cell_costs_only_itself() {
    for (text, rows, cause) in [
        (
            "step,gpus,loss\n1,\"0,1\",2.303\n",
            &["1 loss=2.303"][..],
            "2: `0,1` in the column `gpus`",
        ),
        ("step;gpus;loss\n1;0,1;2.303\n", &["1 gpus=0.1"], "2: `2.303` in the column `loss` could"),
        ("step,a,b\n1,1,2\n2,oops,3\n", &["1 a=1 b=2", "2 b=3"], "3: `oops` in the column `a`"),
        ("step,a,b\n1,\"1,234\",2\n", &["1 b=2"], "2: `1,234` in the column `a` could"),
    ] {
        let seen = read(text);
        assert_eq!(seen.rows, rows);
        assert!(matches!(&seen.problems[..], [one] if one.starts_with(cause)), "{seen:?}");
    }
}

#[test]
fn text_in_a_first_row_is_reported_once_its_column_proves_numeric() {
    let seen = read("round,a,note\n1,#DIV/0!,x\n2,2,y\n3,3,z\n");
    assert_eq!(seen.problems, ["2: `#DIV/0!` in the column `a` is not a number"]);
}

#[test]
fn a_file_that_can_give_no_row_says_why() {
    for (text, cause) in [
        ("\nt,loss\n1,2\n", "2: no header has a round"),
        ("round,Round,a\n", "1: two columns are named `round`"),
        ("[\n{\"round\": 1}\n]\n", "2: the rows have a round, but no other number"),
        ("step,a\n0.5,1\n", "2: the round `0.5` is not a whole number"),
        (
            &format!("{}round,a\n1,2\n", "title\n".repeat(101)),
            "1: a header must be within 100 lines",
        ),
        (
            &"x".repeat(MAX_LINE_BYTES + 1),
            "1: no row can be read; in this one, it is longer than 1 MiB",
        ),
        ("round,a,a\n", "1: two columns are named `a`"),
    ] {
        assert!(read(text).problems[0].starts_with(cause), "{text}");
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn any_numbers_come_back_exactly_in_any_dialect(values in vec(-1e9..1e9f64, 1..9), delimiter in "[;\t|]", mark in "[.,]") {
        let rows = (0..).zip(&values).map(|(round, value): (u32, _)| format!("{round}{delimiter}{}\n", value.to_string().replace('.', &mark)));
        let seen = read(&format!("round{delimiter}a\n{}", rows.collect::<String>()));
        prop_assert_eq!(seen.rows, (0..).zip(&values).map(|(round, value): (u32, _)| format!("{round} a={value}")).collect::<Vec<_>>());
    }

    #[test]
    fn any_content_and_any_split_into_reads_gives_the_same(
        start in "round,a,node\n|\\[?\\{\"step\":|", rest in "(round|1,234|[0-9]|[,;\"\n\r.é{}\\[% -]){0,60}", size in 1..9usize,
    ) {
        let text = start + &rest;
        let seen = read(&text);
        let ends = text.split(['\n', '\r', '}']).count();
        prop_assert!(seen.rows.len() <= ends);
        prop_assert_eq!(read_in(&text, size), seen);
    }
}
