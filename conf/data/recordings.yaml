path: null  # a location's folder or one track file; without one, the synthetic roundabout
map: null  # a Lanelet2 map; by default it is looked for beside the data
train: null  # recording numbers; splits left unset share the remaining recordings
val: null
test: null
synthetic:
  seed: 0
  recordings: 6
  seconds: 300
