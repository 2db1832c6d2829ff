//! One page of a list.

use sea_orm::{ConnectionTrait, EntityTrait, PaginatorTrait, QuerySelect, Select};

use crate::Result;

#[derive(Debug, Clone, Copy)]
pub struct PageRequest {
    pub number: u64,
    pub size: u64,
}

pub struct Page<T> {
    pub items: Vec<T>,
    pub request: PageRequest,
    pub total: u64,
}

impl PageRequest {
    /// Out-of-range values are brought into range, as HCP Terraform does.
    pub fn new(number: Option<u64>, size: Option<u64>) -> Self {
        let size = size.filter(|&size| size > 0).unwrap_or(20).min(100);
        Self { number: number.unwrap_or(1).clamp(1, u32::MAX.into()), size }
    }

    pub fn offset(self) -> u64 {
        (self.number - 1) * self.size
    }

    pub(crate) async fn fetch<E>(self, db: &impl ConnectionTrait, select: Select<E>) -> Result<Page<E::Model>>
    where
        E: EntityTrait<Model: Sync>,
    {
        self.with_count(db, select.clone().offset(self.offset()).limit(self.size).all(db).await?, select).await
    }

    /// Counts `all`, unless these are its last.
    pub(crate) async fn with_count<E: EntityTrait<Model: Sync>>(
        self,
        db: &impl ConnectionTrait,
        items: Vec<E::Model>,
        all: Select<E>,
    ) -> Result<Page<E::Model>> {
        let found = items.len() as u64;
        let is_last = found < self.size && (found > 0 || self.number == 1);
        Ok(Page { items, request: self, total: if is_last { self.offset() + found } else { all.count(db).await? } })
    }

    /// For a history whose length is already known, which spares counting it.
    pub(crate) async fn fetch_counted<E: EntityTrait>(
        self,
        db: &impl ConnectionTrait,
        select: Select<E>,
        total: u64,
    ) -> Result<Page<E::Model>> {
        Ok(Page { items: select.offset(self.offset()).limit(self.size).all(db).await?, request: self, total })
    }

    /// For a history that is too long to count. The total is only enough to say whether a page follows.
    pub(crate) async fn fetch_uncounted<E: EntityTrait>(
        self,
        db: &impl ConnectionTrait,
        select: Select<E>,
    ) -> Result<Page<E::Model>> {
        let mut items = select.offset(self.offset()).limit(self.size + 1).all(db).await?;
        let total = self.offset() + items.len() as u64;
        items.truncate(self.size as usize);
        Ok(Page { items, request: self, total })
    }

    pub fn of<T>(self, all: Vec<T>) -> Page<T> {
        let total = all.len() as u64;
        Page {
            items: all.into_iter().skip(self.offset() as usize).take(self.size as usize).collect(),
            request: self,
            total,
        }
    }
}

impl<T> Page<T> {
    pub fn pages(&self) -> u64 {
        self.total.div_ceil(self.request.size).max(1)
    }

    pub fn previous(&self) -> Option<u64> {
        (self.request.number > 1).then(|| self.request.number - 1)
    }

    pub fn next(&self) -> Option<u64> {
        (self.request.number < self.pages()).then(|| self.request.number + 1)
    }

    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(convert).collect(), request: self.request, total: self.total }
    }
}
