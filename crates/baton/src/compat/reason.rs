//! `mqrc`.

use std::ffi::OsString;
use std::process::ExitCode;

use baton_model::ReasonCode;
use baton_model::reason::CATALOGUE;

use super::exit::{Ending, Exit};
use super::flags::Syntax;
use crate::output;

static MQRC: Syntax = Syntax {
    usage: "mqrc [-r] Code | [-s] Name | -R [-f First] [-l Last]",
    misuse: 1,
    most_operands: usize::MAX,
    working: "-r= -s= -R -f= -l=",
    without_effect: &[("-a -b", "only reason codes are known")],
    refused: &[("-m= -M -n=", "only reason codes are known, and no AMQ messages")],
};

pub fn mqrc(words: Vec<OsString>) -> Ending<ExitCode> {
    let arguments = MQRC.parse(words)?;
    let operands = arguments.operands.iter().map(String::as_str);
    let named = operands.chain(arguments.values("-r")).chain(arguments.values("-s"));
    let mut codes = named.map(find).collect::<Ending<Vec<_>>>()?;
    if ["-R", "-f", "-l"].iter().any(|flag| arguments.has(flag)) {
        let range =
            arguments.number("-f")?.unwrap_or(0)..=arguments.number("-l")?.unwrap_or(u32::MAX);
        codes.extend(CATALOGUE.iter().map(|it| it.code).filter(|code| range.contains(&code.0)));
    } else if codes.is_empty() {
        return Err(MQRC.misused("the code is missing"));
    }
    let lines = codes.iter().map(|code| {
        let (number, shown) = (code.0, code.to_string());
        let name = shown.split_once(' ').map_or("", |(_, name)| name);
        format!("{number:10}  {number:#010x}  {name}\n")
    });
    output::print(&format!("\n{}", String::from_iter(lines)))?;
    Ok(ExitCode::SUCCESS)
}

fn find(text: &str) -> Ending<ReasonCode> {
    let digits = text.strip_prefix("0x").or(text.strip_prefix("0X"));
    let number = digits.and_then(|digits| u32::from_str_radix(digits, 16).ok());
    ReasonCode::find(&number.map_or(text.to_owned(), |number| number.to_string())).ok_or_else(
        || Exit::new(1, format_args!("No matching return codes: Baton never gives `{text}`.")),
    )
}
