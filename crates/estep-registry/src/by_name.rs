//! Reading a family, or its statistics, back by its name.

use estep_family::{Axis, Described, Error, FieldSpec, MixtureOf, Parameters, Result};

use crate::{AnyFamily, Entry, Product};

impl Described for AnyFamily {
    const NAME: &'static str = "any";
    const FIELDS: &'static [FieldSpec] = &[];

    fn to_parameters(&self) -> Parameters {
        self.listed()
    }

    fn from_parameters(parameters: &Parameters) -> Result<Self> {
        let name = parameters.family.unwrap_or_default();
        if parameters.length(Axis::Component).is_some() {
            return MixtureOf::<Self>::from_parameters(parameters).map(Self::new);
        }
        match Entry::named(name) {
            Some(entry) => entry.family(parameters),
            None if name == Product::NAME => Product::from_parameters(parameters).map(Self::new),
            None => Err(Error::parameter("family", format!("{name:?} is not in the registry"))),
        }
    }
}

#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for crate::AnyStatistics {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        use serde::de::Error;

        use crate::any::decode;

        let (name, bytes) = <(String, Vec<u8>)>::deserialize(deserializer)?;
        let decode = match crate::FAMILIES.iter().find_map(|entry| entry.decoder(&name)) {
            Some(decode) => decode,
            None if name == Product::NAME => decode::<Product>,
            None if name == MixtureOf::<AnyFamily>::NAME => decode::<MixtureOf<AnyFamily>>,
            None => return Err(D::Error::custom(format!("{name:?} is not in the registry"))),
        };
        decode(&bytes).map_err(D::Error::custom)
    }
}
