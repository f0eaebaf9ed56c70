//! The flags that name a server's store, and `zonemesh store`, which shows what is in one.

use crate::output::{entity_json, print_json, print_words};
use crate::{BadInput, Playable};
use anyhow::Result;
use serde_json::json;
use std::path::PathBuf;
use zonemesh::server::{Location, Serving, Store, StoreError};

#[derive(clap::Args)]
pub struct StoreArgs {
    /// A TOML file whose keys are the flags of `serve`; flags that are given win
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// A SQLite file or a postgres:// URL [default: ZONEMESH_STORE, or world.db in the data folder]
    #[arg(long, value_name = "FILE|URL")]
    store: Option<String>,
    /// Where the server's key lives [default: in your data folder]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct ShowArgs {
    #[command(flatten)]
    pub store: StoreArgs,
    /// Like --json, with every entity
    #[arg(long)]
    json_entities: bool,
}

impl StoreArgs {
    pub fn serving<G: Playable>(&self) -> Result<Serving, BadInput> {
        let usual = || Some(dirs::data_dir()?.join("zonemesh/servers").join(G::NAME));
        let homeless = || BadInput("this user has no data folder: give --data-dir".into());
        let serving = Serving::new(self.data_dir.clone().or_else(usual).ok_or_else(homeless)?);
        // The text may hold a password, so no message repeats it.
        let given = self.store.clone().or_else(|| std::env::var("ZONEMESH_STORE").ok());
        let location = given.map(|text| text.parse::<Location>()).transpose();
        Ok(location
            .map_err(|error| BadInput(error.to_string()))?
            .into_iter()
            .fold(serving, Serving::store))
    }

    /// Opens the store, and does `work` in it. Only with `may_create` is a missing file made.
    pub fn visit<G: Playable, T>(
        &self,
        may_create: bool,
        work: impl AsyncFnOnce(&Store) -> Result<T, StoreError>,
    ) -> Result<T> {
        let location = self.serving::<G>()?.location();
        if !may_create && location.file().is_some_and(|file| matches!(file.try_exists(), Ok(false)))
        {
            return Err(BadInput(format!("there is no store at {location}")).into());
        }
        let outcome =
            tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
                let store = Store::open(location.clone(), G::NAME).await?;
                let outcome = work(&store).await;
                store.close().await;
                outcome
            });
        outcome.map_err(|problem| match problem {
            StoreError::Account(why) => BadInput(why.into()).into(),
            problem => zonemesh::Error::Store { location: location.to_string(), problem }.into(),
        })
    }
}

pub fn show<G: Playable>(args: &ShowArgs, json: bool) -> Result<()> {
    let json = json || args.json_entities;
    let Some((cut, world)) = args.store.visit::<G, _>(false, Store::load_whole::<G>)? else {
        return Ok(if json {
            print_json(&json!({"tick": null}))
        } else {
            print_words("It holds no world yet.")
        }?);
    };
    let kept: Vec<_> = world.kept_entities().collect();
    let away = kept.chunk_by(|a, b| a.0 == b.0).count();
    let (tick, zones, players) = (world.tick(), cut.zones.len(), world.players().count());
    let (in_play, effects) = (world.entities().count(), world.effects().count());
    if !json {
        return Ok(print_words(&format!(
            "tick      {tick}\nzones     {zones}\nentities  {in_play}\nplayers   {players} in play, \
             {away} put away\neffects   {effects} in flight or waiting"
        ))?);
    }
    let all = world.entities().chain(kept.iter().map(|(_, id, entity)| (*id, entity)));
    let entities: Vec<_> = all.map(|(id, entity)| json!(entity_json::<G>(id, entity))).collect();
    Ok(print_json(&json!({
        "tick": tick,
        "zones": zones,
        "in_play": in_play,
        "players": players,
        "players_away": away,
        "effects": effects,
        "conserved": G::conserved(&entities),
        "entities": args.json_entities.then_some(entities),
    }))?)
}
