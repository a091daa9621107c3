old: {share: 2}
new: {share: 2}
host: {parent: new}