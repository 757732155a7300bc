//! libyaml's events, each with its line. `serde_yaml` uses the same parser but hides the lines, and
//! the parsers written in safe Rust refuse files that libyaml, and so Prometheus, accepts.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use libyaml_rs as sys;

/// One step through a YAML file. An empty anchor or tag means that there is none.
pub enum YamlEvent {
    DocumentStart,
    Scalar {
        text: String,
        is_quoted: bool,
        anchor: String,
        tag: String,
    },
    ListStart {
        anchor: String,
    },
    MapStart {
        anchor: String,
    },
    Alias {
        anchor: String,
    },
    StreamEnd,
    /// The start of the stream, or the end of a list, a map or a document.
    Other,
}

/// Parses one text.
pub struct YamlEvents<'a> {
    /// Boxed, because the parser points to itself.
    parser: Box<MaybeUninit<sys::yaml_parser_t>>,
    text: PhantomData<&'a str>,
}

impl<'a> YamlEvents<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut parser = Box::new_uninit();
        // SAFETY: the parser is initialised before its input is set, and `text` outlives it.
        unsafe {
            assert!(sys::yaml_parser_initialize(parser.as_mut_ptr()).ok);
            sys::yaml_parser_set_input_string(
                parser.as_mut_ptr(),
                text.as_ptr(),
                text.len() as u64,
            );
        }
        Self { parser, text: PhantomData }
    }

    /// The next event or the syntax error, and its line, counted from 1. An error quotes nothing from
    /// the text, which may hold a secret.
    pub fn next(&mut self) -> (Result<YamlEvent, String>, usize) {
        let parser = self.parser.as_mut_ptr();
        let mut event = MaybeUninit::<sys::yaml_event_t>::uninit();
        // SAFETY: a parse that succeeds fills the event, whose type says which member of the union
        // holds. Its strings are copied before it is freed.
        unsafe {
            if !sys::yaml_parser_parse(parser, event.as_mut_ptr()).ok {
                let parser = &*parser;
                return (Err(copy(parser.problem.cast())), parser.problem_mark.line as usize + 1);
            }
            let event = event.assume_init_mut();
            let data = &event.data;
            let copied = match event.type_ {
                sys::YAML_DOCUMENT_START_EVENT => YamlEvent::DocumentStart,
                sys::YAML_SCALAR_EVENT => {
                    let bytes =
                        std::slice::from_raw_parts(data.scalar.value, data.scalar.length as usize);
                    YamlEvent::Scalar {
                        text: String::from_utf8_lossy(bytes).into_owned(),
                        is_quoted: data.scalar.style != sys::YAML_PLAIN_SCALAR_STYLE,
                        anchor: copy(data.scalar.anchor),
                        tag: copy(data.scalar.tag),
                    }
                }
                sys::YAML_SEQUENCE_START_EVENT => {
                    YamlEvent::ListStart { anchor: copy(data.sequence_start.anchor) }
                }
                sys::YAML_MAPPING_START_EVENT => {
                    YamlEvent::MapStart { anchor: copy(data.mapping_start.anchor) }
                }
                sys::YAML_ALIAS_EVENT => YamlEvent::Alias { anchor: copy(data.alias.anchor) },
                sys::YAML_STREAM_END_EVENT | sys::YAML_NO_EVENT => YamlEvent::StreamEnd,
                _ => YamlEvent::Other,
            };
            let line = event.start_mark.line as usize + 1;
            sys::yaml_event_delete(event);
            (Ok(copied), line)
        }
    }
}

impl Drop for YamlEvents<'_> {
    fn drop(&mut self) {
        // SAFETY: `new` initialised the parser, and nothing uses it after this.
        unsafe { sys::yaml_parser_delete(self.parser.as_mut_ptr()) }
    }
}

/// # Safety
/// `text` is null, or points to a string that ends with a NUL.
unsafe fn copy(text: *const u8) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text.cast()) }.to_string_lossy().into_owned()
}
