//! Envoy in a container: its ports and its files.

use std::fs::{self, Permissions};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use testcontainers::ImageExt;

use super::config::{Bootstrap, FLAGS, Layout, ResourceType};
use super::control_listener;
use super::output::{self, Output};
use crate::model::{Fault, FaultKind};
use crate::runtime::launch::container::{self, Container, random_hex};
use crate::runtime::launch::docker::Image;
use crate::runtime::launch::folder::{Folder, unwritable};

const BOOTSTRAP: &str = "/meshverdict.json";
const FOLDER: &str = "/meshverdict";
const RESOURCES: &str = "resources";
const ENTRY_PORT: u16 = 15006;
const CONTROL_PORT: u16 = 15010;
const ADMIN_PORT: u16 = 15000;

pub(super) struct Containerized {
    pub container: Container,
    /// The first path segment of every request to the [`control_listener`].
    secret: String,
}

impl Containerized {
    pub async fn start(image: &Image, bootstrap: &Bootstrap) -> Result<(Self, Output), Fault> {
        let (secret, files) = (random_hex()?, empty_resource_files()?);
        let request = container::request(image, &[ENTRY_PORT, CONTROL_PORT])
            .with_copy_to(FOLDER, files.path().join(RESOURCES))
            .with_copy_to(BOOTSTRAP, bootstrap_file(bootstrap, &secret)?)
            .with_cmd(FLAGS.iter().copied().chain(["--config-path", BOOTSTRAP]));
        let (stdout, stderr, output) = output::channel();
        let container = Container::start(image, request, Some(files), (stdout, stderr)).await?;
        Ok((Self { container, secret }, output))
    }

    pub fn admin_url(&self) -> Option<String> {
        Some(format!("http://{}/{}/", self.container.published(CONTROL_PORT)?, self.secret))
    }

    pub fn entry_address(&self) -> Result<SocketAddr, Fault> {
        let unpublished = || Fault::new(FaultKind::Unavailable, "the container published no port");
        self.container.published(ENTRY_PORT).ok_or_else(unpublished)
    }
}

fn bootstrap_file(bootstrap: &Bootstrap, secret: &str) -> Result<Vec<u8>, Fault> {
    let admin = (Ipv4Addr::LOCALHOST, ADMIN_PORT).into();
    let bridged = |port| SocketAddr::from((Ipv4Addr::UNSPECIFIED, port));
    bootstrap.complete(Layout {
        folder: Path::new(FOLDER),
        admin,
        entry_address: bridged(ENTRY_PORT),
        listener: Some(control_listener::listener(bridged(CONTROL_PORT), secret, FOLDER)),
        cluster: Some(control_listener::cluster(admin)),
    })
}

/// A folder whose [`RESOURCES`] is copied to [`FOLDER`]. That must be writable by whichever user
/// the image runs as.
fn empty_resource_files() -> Result<Folder, Fault> {
    let parent = std::env::temp_dir();
    let make = || {
        let folder = Folder::create(&parent)?;
        let resources = folder.path().join(RESOURCES);
        fs::create_dir(&resources)?;
        fs::set_permissions(&resources, Permissions::from_mode(0o777))?;
        for resource_type in ResourceType::ALL {
            fs::write(resources.join(resource_type.file()), ResourceType::EMPTY)?;
            fs::set_permissions(
                resources.join(resource_type.file()),
                Permissions::from_mode(0o644),
            )?;
        }
        Ok(folder)
    };
    make().map_err(|error| unwritable(&parent, &error))
}
