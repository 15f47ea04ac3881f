//! API tokens. Only a hash of each secret is stored.

use millrace_api::{Role, Token};

use crate::{Db, Error, Execute};

impl Db {
    /// Returns false if the name is taken.
    pub async fn add_token(&self, name: &str, role: Role, hash: &str) -> Result<bool, Error> {
        let statement = statement!("tokens/insert", name, role = role.name(), hash);
        self.any(statement).await
    }

    /// Adds the token `admin` if there has never been any token. Returns whether it did.
    pub async fn add_first_token(&self, hash: &str) -> Result<bool, Error> {
        let statement = statement!("tokens/insert_first", hash);
        self.general.once().await?.any(statement).await
    }

    /// The name and role of the token with this hash, unless it is revoked.
    pub async fn find_token(&self, hash: &str) -> Result<Option<(String, Role)>, Error> {
        self.first(statement!("tokens/find", hash)).await
    }

    pub async fn tokens(&self) -> Result<Vec<Token>, Error> {
        self.all(statement!("tokens/list")).await
    }

    /// Returns whether there is such a token.
    pub async fn revoke_token(&self, name: &str) -> Result<bool, Error> {
        self.any(statement!("tokens/revoke", name)).await
    }
}
