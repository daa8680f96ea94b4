"""Pictures of a media model. `fitline.plots` offers them by the names in `media.pictures`."""
