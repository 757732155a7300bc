//! Formats a command line error as one line.

use std::error::Error as _;

use clap::Error;
use clap::error::{ContextKind, ErrorKind};

/// The cause and the remedy, from the facts that clap gives.
pub fn explain(error: &Error) -> String {
    let fact = |kind| error.get(kind).map(ToString::to_string).filter(|text| !text.is_empty());
    let argument = fact(ContextKind::InvalidArg).or(fact(ContextKind::InvalidSubcommand));
    let argument = argument.unwrap_or_default();
    if let (ErrorKind::UnknownArgument, Some(answer)) =
        (error.kind(), crate::config::explain_flag(&argument))
    {
        return answer;
    }
    let cause = match (error.kind(), fact(ContextKind::InvalidValue), fact(ContextKind::PriorArg)) {
        (ErrorKind::UnknownArgument, ..) => format!("unexpected argument `{argument}`"),
        (ErrorKind::InvalidSubcommand, ..) => format!("`{argument}` is not a command"),
        (ErrorKind::MissingRequiredArgument, ..) => format!("{argument} is missing"),
        (ErrorKind::InvalidValue, None, _) => format!("{argument} needs a value"),
        (_, Some(value), _) => format!("`{value}` is not valid for {argument}"),
        (_, _, Some(prior)) if prior == argument => format!("{argument} is repeated; give it once"),
        (_, _, Some(prior)) => format!("{argument} cannot be used with {prior}; remove one"),
        (kind, ..) => kind.to_string(),
    };
    let meant = [ContextKind::SuggestedArg, ContextKind::SuggestedSubcommand].map(fact);
    let remedies = [
        error.source().map(ToString::to_string),
        fact(ContextKind::ValidValue).map(|values| format!("use one of {values}")),
        meant.into_iter().flatten().next().map(|meant| format!("the nearest is {meant}")),
        fact(ContextKind::Suggested),
    ];
    let remedies: String = remedies.iter().flatten().map(|remedy| format!("; {remedy}")).collect();
    format!("{cause}{remedies}; see --help")
}
