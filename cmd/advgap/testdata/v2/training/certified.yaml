data: {name: fashion-mnist-sample, resize: 4}
images: {whole: true, train: 200, report: 20}
precision: fp32
substitutes: {arch: mlp, hidden: 8}
training: {epochs: 3, lr: 0.05, batch_size: 10}
certify: {norm: linf, eps: 0.002, pac_bayes: {sigmas: 0.001, epochs: 1}}
