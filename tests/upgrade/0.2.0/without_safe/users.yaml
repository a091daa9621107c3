alice: {defaultaccount: physics}
bob: {defaultaccount: physics, closed: RT 123}