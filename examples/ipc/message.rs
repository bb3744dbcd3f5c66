//! What the child sends, one to a line.

use std::fmt;
use std::str::FromStr;

pub enum Message {
    Answer(String),
    Complaint(String),
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Message::Answer(text) => write!(f, "answer {text}"),
            Message::Complaint(text) => write!(f, "complaint {text}"),
        }
    }
}

impl FromStr for Message {
    type Err = String;

    fn from_str(line: &str) -> Result<Message, String> {
        match line.split_once(' ') {
            Some(("answer", text)) => Ok(Message::Answer(text.to_owned())),
            Some(("complaint", text)) => Ok(Message::Complaint(text.to_owned())),
            _ => Err(format!("the child sent {line:?}, which is not a message")),
        }
    }
}
