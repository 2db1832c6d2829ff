//! What a site admin sees and does. It gives no access to any organization, until they make themselves an owner.

pub(crate) mod api;
pub mod organizations;
pub mod users;
pub mod work;
