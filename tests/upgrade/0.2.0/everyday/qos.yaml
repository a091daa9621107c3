urgent: {priority: 500, usagefactor: 2, flags: [DenyOnLimit]}
low: {gracetime: 90}