path: null  # a location's folder, a track file or a list of such; by default synthetic traffic
map: null  # a Lanelet2 map for each location; by default it is looked for beside the data
columns: null  # a column map in YAML, for a table of no known format
by_site: true  # each locationId of a levelX or highD folder is a location, with its own map
train: null  # recording numbers, or a list of them for each location; unset splits share the rest
val: null
test: null
synthetic:
  seed: 0
  recordings: 6
  seconds: 300
