alice: {defaultaccount: physics}
bob: {defaultaccount: physics}