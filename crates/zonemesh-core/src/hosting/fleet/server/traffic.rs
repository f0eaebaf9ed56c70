//! Takes each datagram to the part of the server that it is for, and sends on what the zones write.

use super::Server;
use super::ServerNotice;
use crate::Time;
use crate::hosting::fleet::words::{Answer, Word};
use crate::world::{Epoch, Game, NodeId, ZoneId};
use crate::zone::{Datagram, Memo, Message, Request, Voucher};

impl<G: Game> Server<G> {
    #[inline]
    pub(super) fn on_datagram(&mut self, now: Time, from: NodeId, bytes: &[u8]) {
        match Datagram::parse(bytes) {
            Some(Datagram::Hosting(bytes)) => {
                postcard::from_bytes(bytes)
                    .into_iter()
                    .for_each(|word| self.on_word(now, from, word));
            }
            Some(datagram) => self.on_play(now, from, &datagram),
            None => {}
        }
    }

    /// Takes what a player sends to a zone.
    #[inline]
    fn on_play(&mut self, now: Time, from: NodeId, datagram: &Datagram) {
        let Some(caller) = self.door.callers.get_mut(&from) else { return };
        let (account, session, zone) = (caller.account.id, caller.session, caller.zone);
        if let Some(refusal) = caller.refusal.clone() {
            return self.answer((from, session), Answer::Refused(refusal));
        }
        caller.heard = now;
        match *datagram {
            Datagram::Uplink(_) => {
                let Some(domain) = self.domains.get_mut(&zone) else { return };
                domain.owner.receive(now, (account, session), datagram, &mut self.zone_out);
            }
            Datagram::Relay { .. } => {
                let Some((gateway, _)) = self.gateways.get_mut(&zone) else { return };
                gateway.receive(now, account, datagram, &mut self.zone_out);
                self.due = self.due.min(gateway.deadline());
            }
            Datagram::Message(Message::Join { request, part, parts, bytes })
                if request.session == session =>
            {
                return self.on_join(now, from, request, (part, parts, bytes));
            }
            _ => return,
        }
        self.post(zone);
    }

    fn on_join(&mut self, now: Time, from: NodeId, request: Request, part: (u8, u8, &[u8])) {
        let found =
            self.domains.iter_mut().find(|(_, d)| d.owner.lineage().reign() == request.reign);
        let Some(((&zone, domain), caller)) = found.zip(self.door.callers.get_mut(&from)) else {
            return;
        };
        let account = &caller.account;
        let office = self.office.as_ref().filter(|_| zone == ZoneId::FIRST);
        if domain.owner.world().ledger.seat_of(account.id).is_some()
            || office.is_some_and(|office| office.admission.has_room_for(account))
        {
            let voucher = Voucher { login: account.login, name: account.name.clone() };
            domain.owner.on_join(
                now,
                (account.id, request, Some(&voucher)),
                part,
                &mut self.zone_out,
            );
            caller.zone = zone;
            self.post(zone);
        }
    }

    fn on_word(&mut self, now: Time, from: NodeId, word: Word) {
        let session = self.colleagues.all.get(&from).map(|colleague| colleague.session);
        match (word, session) {
            (Word::Knock(knock), None) => self.on_knock(now, from, knock),
            (Word::Login { part, parts, bytes }, None) => {
                self.on_credentials(from, (part.into(), parts.into(), bytes));
            }
            (Word::Bye, None) => self.on_bye(from),
            (Word::Pulse(pulse), Some(_)) => self.on_pulse(now, from, pulse),
            (Word::Stand { zone, lineage, term, is_handed }, Some(_)) => {
                self.on_stand(now, from, zone, (&lineage, term, is_handed));
            }
            (Word::Relay(zone, lineage), Some(_)) => self.on_relay(now, from, zone, &lineage),
            (Word::Query(zone), Some(_)) => self.on_query(now, from, zone),
            (Word::Heard(zone, silence_ms), Some(_)) => self.on_heard(now, zone, silence_ms),
            (Word::Zone(zone, bytes), Some(session)) => {
                Datagram::parse(bytes)
                    .inspect(|datagram| self.on_zone(now, (from, session), zone, datagram));
            }
            (Word::Link { from, to, bytes }, Some(_)) => self.on_link(now, from, to, bytes),
            _ => {}
        }
    }

    fn on_zone(
        &mut self,
        now: Time,
        (from, session): (NodeId, u64),
        zone: ZoneId,
        datagram: &Datagram,
    ) {
        let out = &mut self.zone_out;
        if let Some(domain) = self.domains.get_mut(&zone) {
            domain.owner.receive(now, (from, session), datagram, out);
        }
        if let Some(watch) = self.watches.get_mut(&zone)
            && watch.standby.receive(now, from, datagram, out)
        {
            watch.on_sign(now);
        }
        if let Some((gateway, _)) = self.gateways.get_mut(&zone) {
            gateway.receive(now, from, datagram, out);
            self.due = self.due.min(gateway.deadline());
        }
        self.flush(now, zone);
    }

    fn on_link(
        &mut self,
        now: Time,
        from: (ZoneId, Epoch),
        (zone, epoch): (ZoneId, Epoch),
        bytes: &[u8],
    ) {
        // An epoch from another generation is below or above all of this one's, and is not believed.
        let is_known = self.owners.get(&from.0).is_some_and(|owner| owner.1 == from.1);
        let domain = self.domains.get_mut(&zone).filter(|domain| is_known && domain.epoch == epoch);
        if let Some(border) = domain.and_then(|domain| domain.owner.border.as_mut()) {
            border.receive(now, from, bytes);
            self.flush(now, zone);
        }
    }

    /// Sends on what a zone's owner, standby or gateway has written to players and servers.
    #[inline]
    fn post(&mut self, zone: ZoneId) {
        for (to, bytes) in self.zone_out.iter() {
            match self.door.devices.get(&to) {
                Some(&node) => self.outbox.send(node, bytes),
                None if self.colleagues.all.contains_key(&to) => {
                    Word::Zone(zone, bytes).send(to, &mut self.outbox)
                }
                None => {}
            }
        }
        self.zone_out.clear();
    }

    /// Like [`post`](Self::post), and also what its owner has written to other zones.
    pub(super) fn flush(&mut self, now: Time, zone: ZoneId) {
        self.post(zone);
        let Some(domain) = self.domains.get_mut(&zone) else { return };
        let Some(border) = domain.owner.border.as_mut().filter(|b| !b.datagrams.is_empty()) else {
            return;
        };
        let (from, written) = ((zone, domain.epoch), std::mem::take(&mut border.datagrams));
        for (other, bytes) in written {
            match self.owners.get(&other).map(|&(node, epoch)| (node, (other, epoch))) {
                Some((node, to)) if node == self.me.node => self.on_link(now, from, to, &bytes),
                Some((node, to)) => {
                    Word::Link { from, to, bytes: &bytes }.send(node, &mut self.outbox)
                }
                None => {}
            }
        }
    }

    pub(super) fn zones_due(&self) -> Time {
        let owners = self.domains.values().map(|domain| domain.owner.deadline());
        let watches =
            self.watches.values().map(|watch| watch.standby.deadline().min(watch.alarm()));
        let gateways = self.gateways.values().map(|(gateway, _)| gateway.deadline());
        owners.chain(watches).chain(gateways).min().unwrap_or(Time::NEVER)
    }

    pub(super) fn advance_zones(&mut self, now: Time) {
        if self.watches.values().any(|watch| now >= watch.alarm()) {
            self.review_watches(now);
        }
        let (owned, watched) = (self.domains.keys(), self.watches.keys());
        for zone in owned.chain(watched).chain(self.gateways.keys()).copied().collect::<Vec<_>>() {
            let out = &mut self.zone_out;
            self.domains
                .get_mut(&zone)
                .into_iter()
                .for_each(|domain| domain.owner.advance(now, out));
            self.watches
                .get_mut(&zone)
                .into_iter()
                .for_each(|watch| watch.standby.advance(now, out));
            self.gateways
                .get_mut(&zone)
                .into_iter()
                .for_each(|(gateway, _)| gateway.advance(now, out));
            self.flush(now, zone);
            self.after_tick(now, zone);
        }
    }

    fn after_tick(&mut self, now: Time, zone: ZoneId) {
        let origin = self.origin(now);
        let Some(domain) = self.domains.get_mut(&zone) else { return };
        let tick = domain.owner.world().tick();
        if tick == std::mem::replace(&mut domain.seen, tick) {
            return;
        }
        self.tally.ticks += 1;
        origin.inspect(|&origin| domain.owner.catch_up(origin));
        self.notices.extend(domain.owner.take_faults().into_iter().map(ServerNotice::Fault));
        let Some(border) = &mut domain.owner.border else { return };
        self.tally.border_bytes += std::mem::take(&mut border.sent_bytes);
        self.tally.crossings += std::mem::take(&mut border.seats_sent);
        std::mem::take(&mut border.memos)
            .into_iter()
            .for_each(|(from, memo)| self.on_memo(now, (from, zone), memo));
        self.direct_crossers(zone);
        self.remind_standbys(now, zone, true);
        self.take_census(now, zone);
        if zone == ZoneId::FIRST {
            self.fetch_avatars();
        }
    }

    fn on_memo(&mut self, now: Time, (from, to): (ZoneId, ZoneId), memo: Memo) {
        match (memo, &mut self.office) {
            (Memo::Census(census), Some(office)) => {
                _ = office.charting.censuses.insert(from, (census, now))
            }
            (Memo::Written(cut), Some(office)) => _ = office.cuts.written.insert(from, cut),
            (Memo::WhoHas(account), _) => {
                let owner = self.domains.get_mut(&to).map(|domain| &mut domain.owner);
                let owner = owner.filter(|owner| owner.world().ledger.seat_of(account).is_some());
                owner
                    .and_then(|o| o.border.as_mut())
                    .into_iter()
                    .for_each(|b| b.tell(from, Memo::Has(account)));
            }
            (Memo::Has(account), _) => self.refer(account, from),
            _ => {}
        }
    }
}
