name: nonvacuous
description: >-
  A bound on the true robust error of an MNIST network, from the training set alone:
  certified training of a prior, and one network drawn from a PAC-Bayes posterior around it.
data: mnist
images: {whole: true, whole_test: true}

substitutes: wong-kolter
training: {objective: ibp}

# Training takes a wider budget than is certified. For 0.3: --set attacks.eps=0.4 --set certify.eps=0.3
attacks: {name: pgd, norm: linf, eps: 0.2}
certify: {norm: linf, eps: 0.1, pac_bayes: true}

bounds: true
