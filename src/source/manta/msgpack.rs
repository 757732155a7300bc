//! Reads msgpack item by item, without building values. rmp's own length scanner panics on extension types.

use rmp::Marker;

/// One msgpack scalar, or the head of a list or map.
#[derive(Clone, Copy)]
pub enum Item<'a> {
    Number(f64),
    Text(&'a [u8]),
    /// Followed by this many values.
    List(u64),
    /// Followed by this many keys and values.
    Map(u64),
    /// Nil, binary data or an extension.
    Other,
    Reserved,
}

impl Item<'_> {
    fn children(self) -> u64 {
        match self {
            Self::List(length) => length,
            Self::Map(length) => 2 * length,
            _ => 0,
        }
    }
}

/// Takes one item, without its children, off the front. `None` if the input ends inside it.
pub fn next_item<'a>(input: &mut &'a [u8]) -> Option<Item<'a>> {
    fn unsigned(input: &mut &[u8], width: usize) -> Option<u64> {
        Some(input.split_off(..width)?.iter().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }
    fn body<'a>(input: &mut &'a [u8], length: u64) -> Option<&'a [u8]> {
        input.split_off(..usize::try_from(length).ok()?)
    }
    let byte = *input.split_off_first()?;
    // Within each run of markers, the width of what follows doubles from one to the next.
    let width = |first: Marker, smallest: usize| smallest << (byte - first.to_u8());
    Some(match Marker::from_u8(byte) {
        Marker::FixPos(value) => Item::Number(value.into()),
        Marker::FixNeg(value) => Item::Number(value.into()),
        Marker::False => Item::Number(0.0),
        Marker::True => Item::Number(1.0),
        Marker::F32 => Item::Number(f32::from_bits(unsigned(input, 4)? as u32).into()),
        Marker::F64 => Item::Number(f64::from_bits(unsigned(input, 8)?)),
        Marker::U8 | Marker::U16 | Marker::U32 | Marker::U64 => {
            Item::Number(unsigned(input, width(Marker::U8, 1))? as f64)
        }
        Marker::I8 | Marker::I16 | Marker::I32 | Marker::I64 => {
            let width = width(Marker::I8, 1);
            let unused_bits = 64 - 8 * width;
            Item::Number(((unsigned(input, width)? << unused_bits) as i64 >> unused_bits) as f64)
        }
        Marker::FixStr(length) => Item::Text(body(input, length.into())?),
        Marker::Str8 | Marker::Str16 | Marker::Str32 => {
            let length = unsigned(input, width(Marker::Str8, 1))?;
            Item::Text(body(input, length)?)
        }
        Marker::FixArray(length) => Item::List(length.into()),
        Marker::Array16 | Marker::Array32 => {
            Item::List(unsigned(input, width(Marker::Array16, 2))?)
        }
        Marker::FixMap(length) => Item::Map(length.into()),
        Marker::Map16 | Marker::Map32 => Item::Map(unsigned(input, width(Marker::Map16, 2))?),
        Marker::Bin8 | Marker::Bin16 | Marker::Bin32 => {
            let length = unsigned(input, width(Marker::Bin8, 1))?;
            body(input, length).map(|_| Item::Other)?
        }
        Marker::Ext8 | Marker::Ext16 | Marker::Ext32 => {
            let length = unsigned(input, width(Marker::Ext8, 1))?;
            body(input, length + 1).map(|_| Item::Other)?
        }
        Marker::FixExt1
        | Marker::FixExt2
        | Marker::FixExt4
        | Marker::FixExt8
        | Marker::FixExt16 => {
            body(input, width(Marker::FixExt1, 1) as u64 + 1).map(|_| Item::Other)?
        }
        Marker::Null => Item::Other,
        Marker::Reserved => Item::Reserved,
    })
}

/// Skips everything inside `item`.
pub fn skip_children(item: Item, input: &mut &[u8]) -> Option<()> {
    let mut left = item.children();
    while left > 0 {
        left = left.saturating_add(next_item(input)?.children()) - 1;
    }
    Some(())
}

/// Whether some bytes are exactly one msgpack value, the start of one, or neither.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Whole,
    Partial,
    Invalid,
}

/// Tells when a growing buffer holds exactly one value, looking at each byte once.
pub struct Scanner {
    offset: usize,
    items_left: u64,
}

impl Scanner {
    pub fn new() -> Self {
        Self { offset: 0, items_left: 1 }
    }

    pub fn advance(&mut self, buffer: &[u8]) -> Extent {
        let mut rest = &buffer[self.offset..];
        while self.items_left > 0 {
            match next_item(&mut rest) {
                None => return Extent::Partial,
                Some(Item::Reserved) => return Extent::Invalid,
                Some(item) => self.items_left = self.items_left.saturating_add(item.children()) - 1,
            }
            self.offset = buffer.len() - rest.len();
        }
        if rest.is_empty() { Extent::Whole } else { Extent::Invalid }
    }
}

pub fn is_whole_map(bytes: &[u8]) -> bool {
    matches!(next_item(&mut &*bytes), Some(Item::Map(1..)))
        && Scanner::new().advance(bytes) == Extent::Whole
}
