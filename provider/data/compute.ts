import type { Gpu, Model, Placement, Rental, Spend } from "../api/schemas/compute";
import type { Offer } from "../rental/offers";
import { dataSource, type NoArgs, outputForm } from "./source";

/** The GPUs that your organisation can rent, each with its tiers and their prices. */
export const getCatalogue = dataSource<NoArgs, Gpu[]>("getCatalogue", (api) =>
  api.call(api.endpoints.catalogue),
);
/** The GPUs that your organisation can rent, as an Output. */
export const getCatalogueOutput = outputForm(getCatalogue);

/** The models that can be installed during a boot, each with its variants and the memory that they need. */
export const getModels = dataSource<NoArgs, Model[]>("getModels", (api) => api.call(api.endpoints.models));
/** The models that can be installed during a boot, as an Output. */
export const getModelsOutput = outputForm(getModels);

/** The arguments of `getOffers`. */
export interface GetOffersArgs {
  /** Variant ids that must fit on the GPU together. */
  models?: string[];
  /** Only this tier. By default, every tier that your organisation allows. */
  tierId?: string;
  /** Only offers at or under this price, in pounds an hour. */
  maxPricePerHourGbp?: number;
}

/** The pairs of GPU and tier that fit the given models, tier and price, cheapest first. */
export const getOffers = dataSource<GetOffersArgs, Offer[]>("getOffers", (api) =>
  api.offers(api.args({ optional: ["models", "tierId", "maxPricePerHourGbp"] })),
);
/** The pairs of GPU and tier that fit, as an Output. It takes Inputs. */
export const getOffersOutput = outputForm(getOffers);

/** The arguments of `getRental` and `getPlacement`. */
export interface GetRentalArgs {
  /** The rental's id, such as a `RentedGpu`'s `id`. */
  id: string;
}

/** One rental as it is now, with the values that stay out of the state: its cost so far, and `connected`. */
export const getRental = dataSource<GetRentalArgs, Rental>("getRental", (api) =>
  api.call(api.endpoints.rental(api.args({ required: ["id"] }).id)),
);
/** One rental as it is now, as an Output. It takes Inputs. */
export const getRentalOutput = outputForm(getRental);

/** Your organisation's rentals, whoever made them. The list may lag, or leave out stopped ones. */
export const getRentals = dataSource<NoArgs, Rental[]>("getRentals", (api) =>
  api.call(api.endpoints.rentals),
);
/** Your organisation's rentals, as an Output. */
export const getRentalsOutput = outputForm(getRentals);

/** A rental's audit record, under Pendra's own keys. It fails with a 404 until the rental has been placed. */
export const getPlacement = dataSource<GetRentalArgs, Placement>("getPlacement", (api) =>
  api.call(api.endpoints.placement(api.args({ required: ["id"] }).id)),
);
/** A rental's audit record, as an Output. It takes Inputs. */
export const getPlacementOutput = outputForm(getPlacement);

/** This calendar month's GPU bill and budget, with a line for each rental. */
export const getSpend = dataSource<NoArgs, Spend>("getSpend", (api) => api.call(api.endpoints.spend));
/** This calendar month's GPU bill, as an Output. */
export const getSpendOutput = outputForm(getSpend);
