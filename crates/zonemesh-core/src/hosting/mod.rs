//! Hostings decide who owns a zone and who stands by, and find the nodes to choose from.

mod contact;
mod driving;
pub mod fleet;
mod guesses;
pub mod party;
mod secret;
mod signature;
mod status;
mod ticket;

pub use contact::Contact;
pub use driving::{Action, Endpoint, Participant};
pub use guesses::{Guesses, Source};
pub use secret::{Code, CodeError, Secret};
pub use signature::Mismatch;
pub use status::{Failure, Member, Notice, Phase, Role, Status};
pub use ticket::{Kind, Ticket, TicketError};
