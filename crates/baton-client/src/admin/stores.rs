//! Admin commands for stores.

use baton_model::admin::StoreStatus;

use super::*;

#[doc(hidden)]
impl Admin {
    /// Makes a store, with attributes such as `[("mode", "async")]` or [`NO_ATTRIBUTES`].
    pub async fn store_create(
        &self,
        name: &str,
        attributes: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<StoreStatus> {
        let (name, attributes) = (name.to_owned(), settings(attributes));
        ask!(self, AdminRequest::StoreCreate { name, attributes }, AdminReply::Store(it) => *it)
    }

    /// Changes some of a store's attributes.
    pub async fn store_alter(
        &self,
        name: &str,
        attributes: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<StoreStatus> {
        let (name, attributes) = (name.to_owned(), settings(attributes));
        ask!(self, AdminRequest::StoreAlter { name, attributes }, AdminReply::Store(it) => *it)
    }

    /// A store's attributes, and how much it holds.
    pub async fn store_show(&self, name: &str) -> Result<StoreStatus> {
        ask!(self, AdminRequest::StoreShow { name: name.to_owned() }, AdminReply::Store(it) => *it)
    }

    /// Removes a store that nothing uses.
    pub async fn store_delete(&self, name: &str) -> Result<()> {
        ask!(self, AdminRequest::StoreDelete { name: name.to_owned() }, AdminReply::Done => ())
    }

    /// Every store, in name order.
    pub async fn store_list(&self) -> Result<Vec<StoreStatus>> {
        ask!(self, AdminRequest::StoreList, AdminReply::Stores(stores) => stores)
    }
}
