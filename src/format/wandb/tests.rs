use prost::encoding::{bytes, uint64};

use super::blocks::{BLOCK_BYTES, FIRST, HEADER_BYTES, LAST, MIDDLE, WHOLE, checksum};
use super::*;
use crate::testing::curves_of;

fn field(number: u32, content: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    bytes::encode(number, &content.to_vec(), &mut out);
    out
}

/// A history record of keys and their values in JSON.
pub fn row(step: i64, items: &[(&str, &str)]) -> Vec<u8> {
    let item = |&(key, json): &(&str, &str)| {
        field(1, &[field(1, key.as_bytes()), field(16, json.as_bytes())].concat())
    };
    let mut number = Vec::new();
    uint64::encode(1, &(step as u64), &mut number);
    field(2, &[items.iter().flat_map(item).collect(), field(2, &number)].concat())
}

/// Records as they stand in a file.
pub fn file_of(records: &[Vec<u8>]) -> Vec<u8> {
    let mut file = b":W&B\xe1\xbe\0".to_vec();
    for record in records {
        let (mut rest, mut is_first) = (&record[..], true);
        while !rest.is_empty() {
            let room = BLOCK_BYTES as usize - file.len() % BLOCK_BYTES as usize;
            if room < HEADER_BYTES {
                file.resize(file.len() + room, 0);
                continue;
            }
            let data = rest.split_off(..rest.len().min(room - HEADER_BYTES)).unwrap();
            let kind = [[MIDDLE, LAST], [FIRST, WHOLE]][usize::from(is_first)]
                [usize::from(rest.is_empty())];
            file.extend(
                [
                    &checksum(kind, data).to_le_bytes()[..],
                    &(data.len() as u16).to_le_bytes(),
                    &[kind],
                    data,
                ]
                .concat(),
            );
            is_first = false;
        }
    }
    file
}

fn read(file: &[u8], chunk_bytes: usize) -> Run {
    let mut reader = WandbFile::new(std::path::Path::new("run.wandb").into());
    file.chunks(chunk_bytes)
        .for_each(|chunk| reader.blocks.feed(chunk, &mut |record| reader.draft.take(record)));
    reader.draft.pause(0.0);
    reader.draft.run.settled_copy()
}

#[test]
fn numbers_are_read_and_media_are_not() {
    let items = [
        ("a", "NaN"),
        ("b", r#"{"c": 2, "image": {"_type": "image-file", "width": 8}}"#),
        ("d", r#""-Infinity""#),
        ("note", r#""text""#),
        ("picture/width", "8"),
        ("picture/_type", r#""image-file""#),
        ("_runtime", "3"),
    ];
    assert_eq!(curves_of(&mut read(&file_of(&[row(4, &items)]), 5)), "a 4=NaN; b/c 4=2; d 4=-inf");
}

#[test]
fn records_cross_blocks_and_a_damaged_block_costs_only_itself() {
    let long = format!("\"{}\"", "x".repeat(70_000));
    let rows = (0..4_000)
        .map(|step| row(step, &[("a", "1"), ("note", if step == 9 { &long } else { "null" })]));
    let mut file = file_of(&Vec::from_iter(rows));
    for chunk_bytes in [13, 1 << 16] {
        assert_eq!(read(&file, chunk_bytes).all_rounds(), Vec::from_iter(0..4_000));
    }
    file[3 * BLOCK_BYTES as usize + 900] ^= 1;
    let rounds = read(&file, 1 << 16).all_rounds();
    assert!(
        (3_000..4_000).contains(&rounds.len()) && rounds.last() == Some(&3_999),
        "{}",
        rounds.len()
    );
}
