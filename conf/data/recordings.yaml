# The defaults of DataConfig: synthetic traffic, until data.path names recordings.
