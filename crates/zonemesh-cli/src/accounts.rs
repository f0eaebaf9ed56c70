//! `zonemesh account`: passwords, bans and the allow list. Running servers notice within seconds.

use crate::output::{print_json, print_words, printable};
use crate::store::StoreArgs;
use crate::{BadInput, Playable};
use anyhow::Result;
use serde_json::json;
use std::io::IsTerminal;
use zonemesh::server::{AccountName, Standing, Store, StoreError};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Action {
    /// List the accounts that have a password, a ban or a place on the allow list
    List,
    /// Make an account, or give it a new password: typed, piped in, or from ZONEMESH_PASSWORD
    Password,
    /// Turn an account out, and keep it out
    Ban,
    /// Lift a ban
    Unban,
    /// Put an account on the allow list
    Allow,
    /// Take it off
    Disallow,
}

#[derive(clap::Args)]
pub struct AccountArgs {
    #[arg(value_enum)]
    action: Action,
    /// A name, a device's key in 64 hex digits, or `token:` and a subject
    account: Option<String>,
    /// What a banned player is told
    #[arg(long, value_name = "TEXT", default_value = "")]
    reason: String,
    #[command(flatten)]
    pub store: StoreArgs,
}

/// It is never a flag, since other users can read those.
pub fn ask_password(is_new: bool) -> Result<String> {
    if let Ok(password) = std::env::var("ZONEMESH_PASSWORD") {
        return Ok(password);
    }
    if !std::io::stdin().is_terminal() {
        return Ok(std::io::stdin().lines().next().transpose()?.unwrap_or_default());
    }
    let password = rpassword::prompt_password("Password: ")?;
    if is_new && password != rpassword::prompt_password("Again: ")? {
        return Err(BadInput("the two passwords differ".into()).into());
    }
    Ok(password)
}

pub fn run<G: Playable>(args: &AccountArgs, json: bool) -> Result<()> {
    let Some(text) = args.account.as_ref().filter(|_| args.action != Action::List) else {
        if args.action != Action::List {
            return Err(BadInput("give the account's name, key or subject".into()).into());
        }
        return list(&args.store.visit::<G, _>(false, Store::accounts)?, json);
    };
    let account: AccountName = text.parse().map_err(|error| BadInput(format!("{error}")))?;
    let password = (args.action == Action::Password).then(|| ask_password(true)).transpose()?;
    let may_create = matches!(args.action, Action::Password | Action::Allow);
    let standing = args.store.visit::<G, _>(may_create, async |store| {
        let is_name = matches!(account, AccountName::Name(_));
        if is_name && !may_create && store.account(account.id()).await?.is_none() {
            return Err(StoreError::Account(
                "no account has that name; for a device give all 64 digits of its key, and for a token \
                 `token:` and its subject",
            ));
        }
        match (args.action, password) {
            (_, Some(password)) => store.set_password(text, &password).await,
            (Action::Ban, _) => store.set_ban(&account, Some(&args.reason)).await,
            (Action::Unban, _) => store.set_ban(&account, None).await,
            (action, _) => store.set_allowed(&account, action == Action::Allow).await,
        }?;
        store.account(account.id()).await
    })?;
    list(standing.as_slice(), json)
}

fn list(accounts: &[Standing], json: bool) -> Result<()> {
    if accounts.is_empty() && !json {
        print_words("No account has a password, a ban or a place on the allow list.")?;
    }
    for account in accounts {
        let (Standing { id, name, ban, is_allowed, .. }, password) =
            (account, account.has_password());
        let facts = [
            Some(if password { "has a password" } else { "has no password" }.into()),
            is_allowed.then(|| "is on the allow list".into()),
            ban.as_ref().map(|reason| format!("is banned: {reason}")),
        ];
        let facts: Vec<String> = facts.into_iter().flatten().collect();
        match json {
            true => print_json(
                &json!({"id": id.to_string(), "name": name, "password": password, "allowed": is_allowed, "ban": ban}),
            ),
            false => print_words(&printable(&format!("{name} {}", facts.join(", ")))),
        }?;
    }
    Ok(())
}
