//! The link that lets a guest in, and its QR code.

use anyhow::Result;
use qrcode::render::svg;
use qrcode::render::unicode::Dense1x2;
use qrcode::{EcLevel, QrCode};
use std::io::IsTerminal;

/// It holds the secret, so show it as you would a ticket, and never log it.
pub struct Invitation {
    url: String,
    code: QrCode,
}

impl Invitation {
    pub(super) fn new(url: String) -> Result<Self> {
        // A screen has no smudges to correct for, and a small code fits a terminal.
        Ok(Self { code: QrCode::with_error_correction_level(&url, EcLevel::L)?, url })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn svg(&self) -> String {
        self.code.render::<svg::Color>().module_dimensions(1, 1).build()
    }

    /// The link and the code, for standard output.
    pub fn words(&self) -> String {
        // A camera needs dark on light, whatever the terminal's own colours are.
        let (ink, plain) =
            if std::io::stdout().is_terminal() { ("\x1b[30;107m", "\x1b[0m") } else { ("", "") };
        let blocks = self.code.render::<Dense1x2>().build();
        let rows: Vec<_> = blocks.lines().map(|row| format!("{ink}{row}{plain}")).collect();
        format!("Guests:     {}\n{}", self.url, rows.join("\n"))
    }
}
